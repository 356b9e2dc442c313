"""Hands the recorder each migrated call: those of a plan, of `ops` and of any copy of `ops`."""

import sys
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from codedag_lint.migration import routing
from codedag_lint.migration.placement import Setting
from codedag_lint.migration.redirect import Leg, Runner
from codedag_lint.ops._spec import Spec
from codedag_lint.tracing.user_code import _is_ops_copy, is_user_file
from codedag_lint.verify import places, tails
from codedag_lint.verify.events import Kind, Site
from codedag_lint.verify.job import OLD_OPS
from codedag_lint.verify.recorder import Call, Recorder

_OFF = "off"
_ENHANCERS = ("Brightness", "Color", "Contrast", "Sharpness")
_KEYWORDS = ("keep", "device", "exact", "approximate")


def _runner(function: Callable[..., Any]) -> Runner:
    return lambda args, kwargs: function(*args, **kwargs)


def _unowned_enhance(enhancer: Any) -> Callable[..., Any]:
    """Its method, which can be stored on it with no cycle. A twin stands in once it has gone."""
    if "enhance" in vars(enhancer):
        return enhancer.enhance  # type: ignore[no-any-return]
    find, twin = weakref.ref(enhancer), object.__new__(type(enhancer))
    vars(twin).update(vars(enhancer))
    return lambda *args, **kwargs: type(twin).enhance(find() or twin, *args, **kwargs)


class Observer:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        #: What is done to each module of a copy of `ops`, once the program has imported it.
        self.patches: dict[str, Callable[[Any], None]] = {
            "_devices": self._choose_devices,
            "_stats": self._note_reasons,
            "_selfcheck": lambda module: setattr(module, "enabled", False),
            "_dispatch": partial(self._hook, self),
            "_tails.permits": partial(self._hook, tails.TailObserver(recorder)),
            "ImageEnhance": self._observe_enhancers,
            "torchvision._compose_v1": partial(self._observe_compose, "", "__call__"),
            "torchvision._compose_v2": partial(self._observe_compose, "v2.", "forward"),
        }

    def leg(self, leg: Leg, setting: Setting, filename: str, row: int) -> Leg:
        """A leg that is never refused, so that every call comes here."""
        site = Site(Kind.PLANNED, leg.source, filename, row, leg.callers)
        original = _runner(leg.original)

        def refused(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            self._recorder.thread.reason = leg.refusal
            return original(args, kwargs)

        call = Call(site, original, refused if leg.refusal else leg.run, setting.approximate)
        return replace(leg, run=partial(self._run, call), device="cpu", refusal=None)

    def _hook(self, observer: object, module: Any) -> None:
        if not hasattr(module, "observer"):
            self._recorder.fail(OLD_OPS)
        module.observer = observer

    def is_free(self) -> bool:
        """Otherwise this call of `ops` is how a call that is observed already is being made."""
        return not self._recorder.thread.inside or is_user_file(sys._getframe(2).f_code.co_filename)

    def call(
        self, spec: Spec, function: Any, args: Any, kwargs: Any, options: tuple[Any, ...]
    ) -> Any:
        """A call of an `ops` function, or of its `batched` form."""
        keywords = dict(zip(_KEYWORDS, options, strict=True))
        given = dict(zip(spec.parameters, args, strict=False)) | kwargs
        call = self._rewritten(spec.source, partial(function, **keywords), keywords)
        return self._run(
            call._replace(kept=call.kept and given.get(spec.writes) is None), args, kwargs
        )

    def _rewritten(
        self, source: str, function: Any, keywords: dict[str, Any], line: Any = None
    ) -> Call:
        def original(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            with self._recorder.state(off=True):
                return function(*args, **kwargs)

        site = Site(Kind.REWRITTEN, source, *(line or places.user_line()))
        flags = (bool(keywords.get(name)) for name in ("approximate", "keep"))
        return Call(site, original, _runner(function), *flags)

    def _run(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if call.site.name.removeprefix("PIL.ImageEnhance.") in _ENHANCERS:
            return self._enhancer(call, args, kwargs)
        return self._recorder.call(call, args, kwargs)

    def _enhancer(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The work is in its `enhance`, which is counted where the enhancer was made."""
        recorder = self._recorder
        moves = not recorder.stays(call.site)
        made, reason = plain, _ = recorder.make(call, moves, args, kwargs)
        if moves and recorder.job.is_trial:
            plain, _ = recorder.make(call, False, args, kwargs)
        enhance, original = _unowned_enhance(made), _unowned_enhance(plain)

        def moved(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            recorder.thread.reason = reason  # If `ops` has made it, this is counted anew.
            return enhance(*args, **kwargs)

        call = call._replace(original=_runner(original), moved=moved)
        made.enhance = lambda *args, **kwargs: recorder.call(call, args, kwargs)
        return made

    def _observe_enhancers(self, module: ModuleType) -> None:
        def observe(name: str, make: Callable[..., Any]) -> None:
            @wraps(make)
            def observed(*args: Any, **kwargs: Any) -> Any:
                if not self.is_free():
                    return make(*args, **kwargs)
                call = self._rewritten(f"PIL.ImageEnhance.{name}", make, kwargs)
                return self._run(call, args, kwargs)

            setattr(module, name, observed)

        for name in _ENHANCERS:
            observe(name, getattr(module, name))

    def _observe_compose(self, family: str, name: str, module: Any) -> None:
        """Its site is where it was made: that line has its device, and a library may call it."""
        compose, source = module.Compose, f"torchvision.transforms.{family}Compose"
        method, initialise = getattr(compose, name), compose.__init__

        @wraps(initialise)
        def __init__(pipeline: Any, *args: Any, **kwargs: Any) -> None:
            initialise(pipeline, *args, **kwargs)
            vars(pipeline)[tails.MADE_AT] = places.user_line()

        @wraps(method)
        def observed(pipeline: Any, *args: Any, **kwargs: Any) -> Any:
            if source in self._recorder.thread.inside:
                return method(pipeline, *args, **kwargs)
            line = vars(pipeline).get(tails.MADE_AT)
            return self._run(
                self._rewritten(source, partial(method, pipeline), {}, line), args, kwargs
            )

        compose.__init__ = __init__
        setattr(compose, name, observed)

    def _choose_devices(self, module: Any) -> None:
        job, thread, setting = self._recorder.job, self._recorder.thread, module.setting

        def chosen(requested: object) -> str:
            is_pinned = job.devices.keeps_off and str(requested).lower() == _OFF
            # A plan asks once for each line, and keeps the answer.
            is_off = thread.off and sys._getframe(1).f_globals is not vars(routing)
            if job.is_golden or is_off or is_pinned:
                return _OFF
            name: str = setting(requested)
            table = job.devices.stand_ins
            return table.get(name) or table.get(name.partition(":")[0], name)

        module.setting = chosen

    def _note_reasons(self, module: Any) -> None:
        count, thread = module.count, self._recorder.thread

        def noted(source: str, reason: str | None) -> None:
            if source == tails.FINISHED:
                tails.note_batch(self._recorder, reason)
            # A pipeline counts each stretch, and has run on the device if any of them has.
            elif thread.reason is not None or "Compose" not in source:
                thread.reason = reason
            count(source, reason)

        module.count = noted


def in_copy_of_ops(name: str, tail: str) -> bool:
    """Whether the module of this name is the module `tail` of `ops`, under any package name."""
    package = sys.modules.get(name.removesuffix(f".{tail}")) if name.endswith(f".{tail}") else None
    # Its own mark is not there yet while it imports its first modules.
    return any(
        _is_ops_copy(Path(each)) for each in getattr(package, "__dict__", {}).get("__path__", ())
    )
