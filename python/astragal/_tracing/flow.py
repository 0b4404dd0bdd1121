"""Branches and loops that depend on the item.

The interpreter makes every assignment through `Flow.write`, which keeps a journal. So a branch can be traced and then
undone, and the places that either side has changed are known. Their values pass through variables of the script.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from .arithmetic import negate
from .containers import Computed
from .merging import ANY, UNSET, Conflict, Maybe, Planner, Slot, build, outline, slots
from .script import Block, Recorder, Thing, Unsupported
from .values import FLOATS, Dead, Value, convert, element, emit_many, require, select, span, use, within

# A container's id, and a key in it.
Place = tuple[int, Any]

# A branch with no more than so many of these operations is computed on both sides, which is quicker than jumping.
CHEAP = {"add", "sub", "mul", "neg", "abs", "min", "max", "lt", "le", "eq", "ne", "and", "or", "xor", "not", "select"}
MOST_CHEAP_STEPS = 8
MOST_PASSES = 30

# What Python raises for a value, and not for the form of the code. Only the items that get there fail.
FAILURES = (ArithmeticError, LookupError, ValueError)


class Locals(dict[str, Any]):
    """The names of one call. Those of the interpreter itself start with #."""

    # Whether a function that was defined in the call could read them after it has returned.
    is_captured = False


@dataclass
class Way:
    """A way to a point where several meet: the block in which it ends, and what it has changed."""

    block: Block
    changes: dict[Place, Any]


class Flow:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        # The containers that the trace has made, with the time of their making, and those of them that may not change.
        self.containers: dict[int, tuple[Any, int]] = {}
        self.frozen: set[int] = set()
        # The containers that stand for one of several, so that `is` cannot tell which.
        self.merged: set[int] = set()
        self.journal: list[tuple[Place, Any]] = []
        self.variables: dict[Hashable, Thing] = {}
        # For each open block, when it began. For each open loop, the journal's length at its start, that time, and
        # its exits.
        self.beginnings = [0]
        self.loops: list[tuple[int, int, list[Way]]] = []

    def own(self, container: Any) -> Any:
        """Notes a container that the trace has made."""
        self.containers.setdefault(id(container), (container, len(self.containers)))
        return container

    def is_fresh(self, container: Any) -> bool:
        """Whether a container was made in the present block, so that any change to it concerns all items alike."""
        return self._is_since(container, self.beginnings[-1]) and id(container) not in self.frozen

    def _is_since(self, container: Any, time: int) -> bool:
        return self.containers.get(id(container), (None, -1))[1] >= time

    def _cells(self, place: Place) -> Any:
        container = self.containers[place[0]][0]
        return container if isinstance(container, list | dict) else vars(container)

    def _get(self, place: Place) -> Any:
        cells = self._cells(place)
        return cells[place[1]] if isinstance(cells, list) else cells.get(place[1], UNSET)

    def _set(self, place: Place, value: Any) -> None:
        if value is UNSET:
            self._cells(place).pop(place[1], None)
        else:
            self._cells(place)[place[1]] = value

    def write(self, container: Any, key: Hashable, value: Any) -> None:
        """Sets a name, an element or an attribute."""
        place = (id(container), key)
        if place[0] not in self.containers:
            raise Unsupported(
                "all items share what comes from outside a kernel, so none can change it; use a tally or rows"
            )
        if place[0] in self.frozen:
            raise Unsupported(
                "which object this is depends on the item, so it cannot be changed; use k.local, or make a new one"
            )
        if type(container) is dict and key not in container and not self.is_fresh(container):
            raise Unsupported("a branch or a loop that depends on the item cannot add a key to a dict from before it")
        self._write(place, value)

    def _write(self, place: Place, value: Any) -> None:
        self.journal.append((place, self._get(place)))
        self._set(place, value)

    def _changes(self, start: int, time: int) -> dict[Place, Any]:
        """The values of the places that were written since the journal had some length, and are older than some
        time.
        """
        return {place: self._get(place) for place, _ in self.journal[start:] if self.containers[place[0]][1] < time}

    @contextlib.contextmanager
    def _inside(self, block: Block) -> Iterator[None]:
        outer, was_open = self.recorder.block, block.is_open
        self.recorder.block, block.is_open = block, True
        try:
            yield
        finally:
            self.recorder.block, block.is_open = outer, was_open

    def _try(self, block: Block, body: Callable[[], object]) -> Way | None:
        """Traces a block and undoes its changes. There is no way through it if all items leave or fail."""
        start, time, way = len(self.journal), len(self.containers), None
        self.beginnings.append(time)
        with self._inside(block), contextlib.suppress(Dead):
            try:
                body()
            except FAILURES as error:
                require(False, f"{type(error).__name__}: {error}")
            way = Way(block, self._changes(start, time))
        self.beginnings.pop()
        for place, old in reversed(self.journal[start:]):
            if self.containers[place[0]][1] < time:
                self._set(place, old)
        del self.journal[start:]
        return way

    def _plan(self, ways: list[Way], time: int) -> dict[Place, Any]:
        def value(way: Way, place: Place) -> Any:
            names, returned = self._cells(place), (place[0], "#returned")
            is_over = isinstance(names, Locals) and not names.is_captured and not str(place[1]).startswith("#")
            if is_over and way.changes.get(returned, names.get("#returned")) is True:
                return ANY
            return way.changes[place] if place in way.changes else self._get(place)

        planner = Planner(lambda it: self._is_since(it, time), lambda it: self.frozen.add(id(self.own(it))))
        places = dict.fromkeys(place for way in ways for place in way.changes)
        return {place: planner.plan([value(way, place) for way in ways]) for place in places}

    def _variable(self, place: Place, slot: Slot) -> Thing:
        # A name keeps its variable from one meeting to the next, which spares copies.
        return self.variables.setdefault((place, slot.path, slot.type), Thing("variable", element(slot.type)))

    def _store(self, plans: dict[Place, Any], way: int, block: Block) -> None:
        """Ends a way by storing its values. Numbers from the blocks around it can still be used there."""
        with self._inside(block):
            leaving = [block.steps.pop()] if block.steps and block.steps[-1].op == "break" else []
            for place, slot in _all_slots(plans):
                if slot.sources[way] is not ANY:
                    use(self._variable(place, slot), (), convert(_revived(slot.sources[way], block), slot.type))
            block.steps += leaving

    def _load(self, plans: dict[Place, Any], has_bounds: bool) -> None:
        for place, slot in _all_slots(plans):
            slot.value = use(self._variable(place, slot), (slot.type,))[0]
            if has_bounds and slot.type not in FLOATS:
                slot.value = within(slot.value, *span(*[source for source in slot.sources if source is not ANY]))
        self._assign(plans)

    def _note_merged(self, container: Any) -> None:
        self.frozen.add(id(self.own(container)))
        self.merged.add(id(container))

    def _assign(self, plans: dict[Place, Any]) -> None:
        for place, plan in plans.items():
            self._write(place, build(plan, self._note_merged))

    def branch(
        self, condition: Any, then: Callable[[], object], otherwise: Callable[[], object] = lambda: None
    ) -> None:
        """Traces `if`."""
        if not isinstance(condition, Value):
            (then if condition else otherwise)()
            return
        blocks, time, mark = (Block(is_open=False), Block(is_open=False)), len(self.containers), self.recorder.mark
        ways = [way for block, body in zip(blocks, (then, otherwise), strict=True) if (way := self._try(block, body))]
        plans, self.recorder.mark = self._plan(ways, time), mark
        steps = [step for block in blocks for step in block.steps if step.op not in ("constant", "cast")]
        if len(steps) <= MOST_CHEAP_STEPS and all(step.op in CHEAP for step in steps) and _are_alike(plans):
            for block in blocks:
                self.recorder.block.steps += block.steps
                block.heir = self.recorder.block
            for _, slot in _all_slots(plans):
                slot.value = _choose(condition, *slot.sources)
            self._assign(plans)
            return
        for number, way in enumerate(ways):
            # The side that leaves a place alone finds its old value in the variable, unless the other side does too.
            self._store(
                {place: plans[place] for place in plans if place not in way.changes}, number, self.recorder.block
            )
            self._store({place: plans[place] for place in way.changes}, number, way.block)
        emit_many("if", (), condition, blocks=blocks)
        if not ways:
            raise Dead
        self._load(plans, has_bounds=True)

    def choose(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Traces `then() if condition else otherwise()`."""
        box = self.own([None])
        self.branch(condition, lambda: self.write(box, 0, then()), lambda: self.write(box, 0, otherwise()))
        return box[0]

    def leave(self) -> None:
        """Traces `break`."""
        start, time, exits = self.loops[-1]
        changes, copies = self._changes(start, time), dict[int, Any]()
        exits.append(Way(self.recorder.block, {place: self._kept(it, time, copies) for place, it in changes.items()}))
        self.recorder.emit("break")
        raise Dead

    def _kept(self, value: Any, time: int, copies: dict[int, Any]) -> Any:
        """A value as it is now. The rest of a loop's body may change the containers that were made since some time."""
        if isinstance(value, tuple):
            return tuple.__new__(type(value), [self._kept(part, time, copies) for part in value])
        if isinstance(value, Maybe):
            return Maybe(value.is_set, self._kept(value.value, time, copies))
        if any(self._is_since(held, time) for held in _held_by(value)):
            return Conflict("it refers to what a round of the loop has made")
        if not self._is_since(value, time):
            return value
        if id(value) not in copies:
            copies[id(value)] = twin = self.own(copy.copy(value))
            self.frozen |= {id(twin)} if id(value) in self.frozen else set()
            self.merged |= {id(twin)} if id(value) in self.merged else set()
            cells = twin if isinstance(twin, list | dict) else vars(twin)
            for key in range(len(cells)) if isinstance(cells, list) else list(cells):
                cells[key] = self._kept(cells[key], time, copies)
        return copies[id(value)]

    def loop(self, body: Callable[[], object]) -> None:
        """Traces a loop, again and again until it is known what passes from one round to the next, and in which
        types.
        """
        time, mark, entry = len(self.containers), self.recorder.mark, Way(self.recorder.block, {})
        ways, plans = [entry], dict[Place, Any]()

        def one_round() -> None:
            self._load(plans, has_bounds=False)
            body()

        for _ in range(MOST_PASSES):
            block, known = Block(is_open=False), {place: outline(plan) for place, plan in plans.items()}
            self.loops.append((len(self.journal), time, exits := list[Way]()))
            back = self._try(block, one_round)
            self.loops.pop()
            ways += [back] if back else []
            plans, self.recorder.mark = self._plan(ways, time), mark
            if known == {place: outline(plan) for place, plan in plans.items()}:
                break
        else:
            raise Unsupported("what this loop changes takes ever new forms")
        if not exits:
            raise Unsupported("this loop never ends")
        self._store(plans, 0, entry.block)
        if back:
            self._store(plans, -1, block)
        plans = self._plan(exits, time)
        for number, way in enumerate(exits):
            self._store(plans, number, way.block)
        self.recorder.emit("loop", blocks=(block,))
        self._load(plans, has_bounds=True)


def _held_by(value: Any) -> list[Any]:
    """The containers that a method, a closure or a lazy sequence reads when it is used."""
    sources = value.sources if isinstance(value, Computed) else ()
    held, scope = [getattr(value, "__self__", None), *sources], getattr(value, "scope", None)
    while type(value).__module__.startswith("astragal.") and scope is not None:
        held, scope = [*held, scope.names], scope.outer
    return held + [inner for source in sources for inner in _held_by(source)]


def _all_slots(plans: dict[Place, Any]) -> list[tuple[Place, Slot]]:
    return [(place, slot) for place, plan in plans.items() for slot in slots(plan)]


def _revived(value: Any, block: Block) -> Any:
    """A number at the end of a way. It may come from a block around that one, which has been closed since."""
    return Value(value.number, value.type, block, value.bounds) if isinstance(value, Value) else value


def _are_alike(plans: dict[Place, Any]) -> bool:
    """Whether no merged number needs a check, which would be wrong on the side that is not taken."""
    return all(
        slot.type in (*FLOATS, "int") or not isinstance(source, Value) or source.type != "int"
        for _, slot in _all_slots(plans)
        for source in slot.sources
    )


def _choose(condition: Value, yes: Any, no: Any) -> Any:
    if yes is ANY or no is ANY:
        return no if yes is ANY else yes
    return negate(condition) if yes is False and no is True else select(condition, yes, no)
