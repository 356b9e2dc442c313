import torch.distributed as dist
from reporting import write_report
from runtime import Meter, context


def main():
    dist.init_process_group("gloo")
    meter = Meter()
    meter.add(0.25)
    if context()["leader"]:
        write_report({"accuracy": meter})  # expect: rank-guarded-collective
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
