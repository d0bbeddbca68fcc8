"""Commands as a verb, the objects that they name, and the words in between."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from nextstate.core.json_values import Json
from nextstate.learner.language.scene import Scene, stem_of

_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")
_MARK = "\0"
OBJECT, NUMBER = "<object>", "<number>"


class Command(NamedTuple):
    """A parsed action. Its `arguments` are positions in a scene.

    `words[i]` are the words before argument `i`, and the last entry follows the last argument.
    """

    verb: str = ""
    arguments: tuple[int | None, ...] = ()
    words: tuple[tuple[str, ...], ...] = ((),)
    number: int | float | None = None
    fields: Mapping[str, Json] = {}
    """The values of a call or of a JSON action, by name."""

    def form(self) -> tuple[str, ...]:
        """The command with a placeholder for each object and number."""
        parts = [self.verb.partition(" ")[0]]
        for gap in self.words:
            parts += [NUMBER if _NUMBER.match(word) else word for word in gap]
            parts.append(OBJECT)
        return tuple(parts[:-1])

    def plain_words(self) -> set[str]:
        """The words besides the verb, the objects and the numbers."""
        return set(self.form()[1:]) - {OBJECT, NUMBER}


class Grammar(Struct, frozen=True, omit_defaults=True):
    """How a world's commands refer to objects, and how its states are split into objects."""

    aliases: dict[str, str] = {}
    """A word, and the type of the one object that it stands for."""
    by_holder: dict[str, str] = {}
    """For a type whose objects are called "STEM WORD HOLDER", that word."""
    narrowing: tuple[str, ...] = ()
    """Verbs whose second argument holds the first, which settles an ambiguous name."""
    by_form: tuple[str, ...] = ()
    """Verbs each of whose forms is learned as a separate verb."""
    lists: tuple[str, ...] = ()
    points: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    """In JSON models of format 2, the paths of lists of objects, of points and of tables."""
    kinds: dict[str, tuple[str, ...]] = {}
    """For facts, the relations that are types, each with all that hold of the same objects."""

    def parse(self, text: str, scene: Scene) -> Command:
        """Find the objects that a command names. An ambiguous name means the first listed."""
        verb, _, rest = text.replace(_MARK, "").partition(" ")
        rest = f" {rest} "
        phrases = self._phrases(rest, scene)
        for phrase in sorted(phrases, key=len, reverse=True):
            marked = f" {_MARK}{phrases[phrase]} "
            # Twice, as two mentions in a row share the space between them.
            rest = rest.replace(f" {phrase} ", marked).replace(f" {phrase} ", marked)
        arguments: list[int] = []
        words: list[tuple[str, ...]] = [()]
        number = None
        for word in rest.split():
            if word[0] == _MARK:
                arguments.append(int(word[1:]))
                words.append(())
                continue
            words[-1] += (word,)
            if number is None and (digits := _NUMBER.match(word)):
                number = float(digits[0]) if digits[1] else int(digits[0])
        if len(arguments) > 1 and verb in self.narrowing:
            held = _namesake_in(scene, arguments[0], arguments[1])
            arguments[0] = arguments[0] if held is None else held
        return Command(verb, tuple(arguments), tuple(words), number)

    def _phrases(self, text: str, scene: Scene) -> dict[str, int]:
        phrases = {name: at for name, at in scene.first.items() if name in text}
        for word, kind in self.aliases.items():
            if word in text:
                for position, item in enumerate(scene.objects):
                    if item.type == kind:
                        phrases.setdefault(word, position)
                        break
        if self.by_holder:
            for stem, position, holder in _held_objects(scene):
                if word := self.by_holder.get(scene.objects[position].type, ""):
                    phrases.setdefault(f"{stem} {word} {holder}", position)
        return phrases


def induce_grammar(samples: Sequence[tuple[str, Scene]], activity: Counter[str]) -> Grammar:
    """Infer a grammar from commands and the scenes in which they were given.

    `activity` counts, by type, how often an object or its contents changed.
    """
    by_holder = _holder_words(samples)
    parsed = [(Grammar({}, by_holder).parse(text, scene), scene) for text, scene in samples]
    named = {scene.objects[at].type for command, scene in parsed for at in _arguments(command)}
    # A word that stands where objects stand must be an object that is never called by name.
    unnamed = [kind for kind, _ in activity.most_common() if kind not in named]
    held = {
        item.type
        for _, scene in samples[:50]
        for item, holder in zip(scene.objects, scene.holder, strict=True)
        if holder is not None
    }
    unnamed.sort(key=lambda kind: kind not in held)
    words = _alias_words({command.form() for command, _ in parsed})
    aliases = dict(zip(words, unnamed, strict=False))

    grammar = Grammar(aliases, by_holder)
    holds: dict[str, bool] = {}
    for text, scene in samples:
        command = grammar.parse(text, scene)
        if len(arguments := _arguments(command)) > 1 and scene.holder[arguments[0]] is not None:
            found = _namesake_in(scene, arguments[0], arguments[1]) is not None
            holds[command.verb] = holds.get(command.verb, True) and found
    return Grammar(aliases, by_holder, tuple(sorted(verb for verb in holds if holds[verb])))


def _arguments(command: Command) -> list[int]:
    return [position for position in command.arguments if position is not None]


def _namesake_in(scene: Scene, position: int, holder: int) -> int | None:
    name = scene.objects[position].name
    return next(
        (child for child in scene.children[holder] if scene.objects[child].name == name), None
    )


def _held_objects(scene: Scene) -> Iterable[tuple[str, int, str]]:
    """(stem, position, holder's name) of the held objects whose name has a uuid."""
    for position, (item, holder) in enumerate(zip(scene.objects, scene.holder, strict=True)):
        if holder is not None and stem_of(item) != item.name:
            yield stem_of(item), position, scene.objects[holder].name


def _holder_words(samples: Sequence[tuple[str, Scene]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text, scene in samples:
        for stem, position, holder in _held_objects(scene):
            for tail in text.split(f" {stem} ")[1:]:
                word, _, rest = tail.partition(" ")
                if rest.startswith(holder):
                    found.setdefault(scene.objects[position].type, word)
    return found


def _alias_words(forms: set[tuple[str, ...]]) -> list[str]:
    """Words that stand where other commands have an object, most frequent first."""
    swaps: Counter[str] = Counter()
    uses: Counter[str] = Counter()
    for form in sorted(forms):
        for word in sorted(set(form[1:]) - {OBJECT, NUMBER}):
            uses[word] += 1
            swaps[word] += tuple(OBJECT if part == word else part for part in form) in forms
    return [word for word, count in swaps.most_common() if 3 * count > uses[word]]
