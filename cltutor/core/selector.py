"""Choose a kernel as clDNN does, but keep the reason for each rejection.

Every implementation of a stage takes the three SelectorTests. Of those that pass, the one with
the lowest priority wins, unless the tuner has measured a faster one or the caller forces one.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from typing import Any

from cltutor.core import tuning_results, validation
from cltutor.core.candidate import Candidate, SelectorTest
from cltutor.core.descriptor import C_TYPES, LayoutKind
from cltutor.core.device import Device, DeviceKind
from cltutor.core.errors import ArgumentError, ArgumentTypeError
from cltutor.core.implementation import Feature, Implementation, Request
from cltutor.core.plan import Plan, Step

ForcedKernels = str | tuple[str, ...] | None  # a call's `kernel=`: at most one name for a stage

_OPTION_CHOICES: dict[str, Iterable[str]] = {
    "dtypes": C_TYPES,
    "layouts": LayoutKind,
    "lacks": Feature,
}

STAGES: dict[str, "Stage"] = {}  # by the name that its candidates carry


class Stage:
    """One job of an op, and the kernels that can do it."""

    def __init__(self, name: str, is_exact: bool = False) -> None:
        self.name = name
        self.is_exact = is_exact  # whether all its kernels must give identical bits
        self.implementations: dict[str, Implementation] = {}
        STAGES[name] = self

    def implementation[F: Callable[..., Any]](self, name: str, **options: Any) -> Callable[[F], F]:
        """Decorate a function (request, device) that yields a kernel's launches and buffers."""
        options = _check_options(options)

        def register(plan_steps: F) -> F:
            self.implementations[name] = Implementation(name=name, plan_steps=plan_steps, **options)
            clear_plan_cache()
            return plan_steps

        return register

    def get_variants(self) -> dict[str, Implementation]:
        """Return the implementation behind each name that `kernel=` accepts."""
        entries = self.implementations.values()
        return {variant: entry for entry in entries for variant in entry.options_by_variant}

    def get_implementation_map(self) -> dict[tuple[str, str], list[str]]:
        """Return the kernels for each (type, kind of layout) of operand 0. No key is a miss."""
        table: dict[tuple[str, str], list[str]] = {}
        for entry in self.implementations.values():
            constraint = entry.operands.get(0, entry)
            for dtype in constraint.dtypes:
                for layout in constraint.layouts:
                    table.setdefault((dtype, layout), []).append(entry.name)
        return table

    def select(self, request: Request, device: Device, kernel: ForcedKernels = None) -> list[Step]:
        """Return the candidates, winner first, followed by the winner's steps."""
        variants = self.get_variants()
        forced = next((name for name in validation.to_list(kernel) if name in variants), None)
        candidates = self._rank_candidates(request, device, forced)
        self._check_candidates(candidates, request, forced)
        choice = forced or self._load_tuned(candidates, request, device) or candidates[0].name
        steps = self._plan_variant(choice, request, device)
        winner = replace(
            next(candidate for candidate in candidates if choice in candidate.variants),
            chosen=choice,
            options=tuple(variants[choice].options_by_variant[choice].items()),
            source_digest=tuning_results.digest_source(steps),
        )
        return [winner, *(other for other in candidates if other.name != winner.name), *steps]

    def _rank_candidates(
        self, request: Request, device: Device, forced: str | None
    ) -> list[Candidate]:
        key = tuning_results.make_key(list(self.implementations), request, device)
        candidates = []
        for name, entry in self.implementations.items():
            variants = tuple(entry.options_by_variant)
            failed, cause = entry.find_failure(request, device) or (None, None)
            can_force = failed is None
            may_object = failed != SelectorTest.MAP and forced not in variants
            if may_object and (objection := entry.find_objection(request, device)):
                failed, cause = objection[0], "; ".join(filter(None, (objection[1], cause)))
            candidates.append(
                Candidate(self.name, name, entry.priority, failed, cause, can_force, variants, key)
            )
        return sorted(candidates, key=lambda c: (c.failed is not None, c.priority))

    def _check_candidates(
        self, candidates: list[Candidate], request: Request, forced: str | None
    ) -> None:
        if not candidates:
            raise ArgumentError(f"{self.name} has no kernels; run the code that registers one")
        if all(candidate.failed == SelectorTest.MAP for candidate in candidates):
            given = dict.fromkeys(f"({d.dtype}, {d.layout_kind})" for d in request.tensors if d)
            keys = ", ".join(f"({dtype}, {kind})" for dtype, kind in self.get_implementation_map())
            raise ArgumentTypeError(
                f"{self.name} has no kernel for {' with '.join(given)}; convert to one of: {keys}"
            )
        for candidate in candidates:
            if forced in candidate.variants and candidate.failed:
                raise ArgumentError(f"{candidate.name} cannot run this: {candidate.reason}")
        if candidates[0].failed:
            reasons = "".join(f"\n  {c.name}: {c.reason}" for c in candidates)
            raise ArgumentError(f"no kernel of {self.name} can run this:{reasons}")

    def _plan_variant(self, variant: str, request: Request, device: Device) -> list[Step]:
        entry = self.get_variants()[variant]
        steps = entry.plan_steps(request, device, **entry.options_by_variant[variant])
        if not isinstance(steps, Iterable):
            raise ArgumentTypeError(
                f"the function that plans {entry.name} must yield its launches, but it returned "
                f"{steps!r}; write `yield Launch(...)` in place of `return Launch(...)`"
            )
        return list(steps)

    def _load_tuned(
        self, candidates: list[Candidate], request: Request, device: Device
    ) -> str | None:
        """Return the tuner's winner for this job, unless its source has changed since."""
        variant, digest = tuning_results.load_tuning_result(candidates[0].tuning_key) or ("", "")
        if not any(variant in c.variants and not c.failed for c in candidates):
            return None
        steps = self._plan_variant(variant, request, device)
        return variant if digest == tuning_results.digest_source(steps) else None


def _check_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` with their names and values normalized. A misspelled one is an error."""
    names = [field.name for field in fields(Implementation) if not field.kw_only]
    checked = {validation.to_choice(k, "an option", names): v for k, v in options.items()}
    for name, choices in _OPTION_CHOICES.items():
        if name in checked:
            values = validation.to_list(checked[name])
            checked[name] = [validation.to_choice(value, name, choices) for value in values]
    if checked.get("tuned_for"):
        checked["tuned_for"] = validation.to_choice(checked["tuned_for"], "tuned_for", DeviceKind)
    return checked


def kernel_name(kernel: Any, *stages: Stage) -> ForcedKernels:
    """Check the `kernel=` of an op that has these stages: one name, or one for each stage."""
    if kernel is None:
        return None
    known = {name.lower(): (stage, name) for stage in stages for name in stage.get_variants()}
    forced: dict[Stage, str] = {}
    for given in validation.to_list(kernel):
        if (key := validation.normalize_name(given, "kernel")) not in known:
            choices = ", ".join(name for stage in stages for name in stage.implementations)
            raise ArgumentError(f"there is no kernel {given!r} here; choose from {choices}")
        stage, name = known[key]
        if forced.setdefault(stage, name) != name:
            raise ArgumentError(f"kernel= names both {forced[stage]} and {name} for {stage.name}")
    return next(iter(forced.values())) if len(forced) == 1 else tuple(forced.values())


_plan_caches: list[Any] = []
_selection_version = 0


def planner[**P](make_plan: Callable[P, Plan]) -> Callable[P, Plan]:
    """Memoize a function that makes plans, until the selector might choose differently.

    A plan with a user's kernel is made again for each call, since the user may have edited it.
    """
    cached: Any = functools.lru_cache(maxsize=512)(make_plan)
    _plan_caches.append(cached)

    @functools.wraps(make_plan)
    def get_plan(*args: P.args, **kwargs: P.kwargs) -> Plan:
        plan: Plan = cached(*args, **kwargs)
        return make_plan(*args, **kwargs) if plan.has_user_kernels else plan

    return get_plan


def get_selection_version() -> int:
    """Return a number that changes whenever the selector might choose differently."""
    return _selection_version


def clear_plan_cache() -> None:
    global _selection_version
    _selection_version += 1
    for cache in _plan_caches:
        cache.cache_clear()
