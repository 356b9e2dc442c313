"""`through_api.py PROGRAM` traces, optimises and draws it, and prints what that adds.

The figures are CPU seconds and the growth of the peak resident size. It needs POSIX.
"""

import resource
import runpy
import sys
import time

import codedag_lint


def usage():
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def work(function):
    tracer = codedag_lint.EnhancedTracer(max_depth=64)
    with tracer.tracing_context():
        function()
    codedag_lint.OptimizerManager().optimize(tracer.dag_builder.dag)
    assert tracer.export_visualization("graph.svg")


if __name__ == "__main__":
    main = runpy.run_path(sys.argv[1])["main"]
    work(lambda: sys.modules["numpy"].ones(3) + 1)
    before = usage()
    work(main)
    print(*(now - then for now, then in zip(usage(), before, strict=True)))
