"""Rules as people write them: from words to a `Rule`, and back.

rule      = all {"or" all}
all       = term {"and" term}
term      = ["not"] (part | after) {"for" DURATION | after}
after     = "after" part ["within" DURATION]
part      = "(" rule ")" | VARIABLE {"per" (VARIABLE | UNIT OF TIME)} [test]
test      = (">=" | ">" | "<=" | "<") NUMBER | ("=" | "is" | "!=") (NUMBER | TEXT)
          | ("rises" | "falls") ["by"] NUMBER ["%"] "within" DURATION
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NoReturn

import polars as pl

from forewarn.base.clock import Clock, in_ticks, in_units
from forewarn.base.errors import LimitError, OptionError, some_of
from forewarn.events import Events
from forewarn.risk.compatibility import stem
from forewarn.risk.stored import Combination, Condition, Rule

MOST_CHARACTERS, MOST_BRACKETS = 10_000, 20
_WORD = r"(?:or|and|for|after|within|in|per|is|rises|falls)\b"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?(?![.,]?\d)"
_QUOTED = r'"[^"]+"' + r"|'[^']+'"
_SIGNS = {"≥": ">=", "≤": "<=", "≠": "!=", "==": "=", "is": "="}
_NAME_ENDS = re.compile(rf"(?i)(?<=\S)(?=\s+{_WORD}|\s*(?:[<>=≥≤≠)]|!=|$))")
_NEXT = "a test such as '>= 4' or 'rises 0.3 within 48h', or one of and, or, for, after"


def parse_rule(written: str, events: Events, option: str) -> Rule:
    """The rule, with its variables as the events spell them. `option` names it in messages."""
    if len(written) > MOST_CHARACTERS:
        raise LimitError(
            f"{option}: a rule has at most {MOST_CHARACTERS:,} characters.", limit=MOST_CHARACTERS
        )
    parser = _Parser(written.strip(), _Variables(events, option))
    rule = parser.rule()
    if parser.rest:
        parser.refuse("one of and, or, for, after")
    return rule


def for_events(rule: Rule, events: Events, option: str) -> Rule:
    """A stored rule, with its variables as these events spell and record them."""
    variables = _Variables(events, option)

    def fitted(part: Rule) -> Rule:
        if isinstance(part, Condition):
            return variables.fitted(part)
        return part.model_copy(update={"parts": tuple(map(fitted, part.parts))})

    return fitted(rule)


def conditions_of(rule: Rule) -> Iterator[Condition]:
    if isinstance(rule, Condition):
        yield rule
    else:
        for part in rule.parts:
            yield from conditions_of(part)


def variables_of(rule: Rule) -> set[str]:
    return {name for each in conditions_of(rule) for name in (each.variable, each.per) if name}


def rule_words(rule: Rule, clock: Clock) -> str:
    def span(units: float) -> str:
        return clock.words(in_ticks(units))

    if isinstance(rule, Condition):
        words = [rule.variable, rule.per and f"per {rule.per}"]
        if rule.per_time:
            words.append(f"per {span(rule.per_time).removeprefix('1 ')}")
        if rule.test != "happens":
            amount = rule.amount if isinstance(rule.amount, str) else f"{rule.amount:.10g}"
            words += [rule.test, amount + "%" * rule.percent]
        if rule.within:
            words.append(f"within {span(rule.within)}")
        return " ".join(filter(None, words))
    parts = [
        f"({rule_words(part, clock)})"
        if isinstance(part, Combination) and part.word in {"or", "and"} - {rule.word}
        else rule_words(part, clock)
        for part in rule.parts
    ]
    if rule.word == "for":
        return f"{parts[0]} for {span(rule.duration)}"
    if rule.word == "after" and rule.duration:
        return f"after {parts[0]} within {span(rule.duration)}"
    if rule.word in ("after", "not"):
        return f"{rule.word} {parts[0]}"
    return f" {rule.word} ".join(parts).replace(" and after ", " after ")


class _Variables:
    """The events' variables, by any spelling: case never matters, nor a unit that is alone."""

    def __init__(self, events: Events, option: str) -> None:
        self.events, self.option = events, option
        self.spellings: dict[str, list[str]] = {}
        for name in events.variables:
            for spelling in {name.lower(), stem(name)}:
                self.spellings.setdefault(spelling, []).append(name)

    @cached_property
    def numeric(self) -> set[str]:
        return self._having("value")

    @cached_property
    def lasting(self) -> set[str]:
        return self._having("end") if "end" in self.events.rows else set()

    def _having(self, column: str) -> set[str]:
        filled = pl.col("variable").filter(pl.col(column).is_not_null())
        return set(self.events.rows.select(filled.unique()).to_series())

    def named(self, written: str) -> str:
        meant = self.spellings.get(written.lower(), [])
        if written in meant or len(meant) == 1:
            return written if written in meant else meant[0]
        if meant:
            raise OptionError(f"{self.option}: {written!r} may be {some_of(meant)}. Write one.")
        nearest = ", then ".join(map(repr, self.nearest(written)))
        raise OptionError(
            f"{self.option}: {self.events.source} has no variable {written!r}. "
            f"The nearest is {nearest}."
        )

    def nearest(self, written: str) -> list[str]:
        """A few names that hold this one, or else the one that is most like it."""
        wanted = stem(written)
        longer = [spelling for spelling in self.spellings if wanted.rstrip("s") in spelling]
        close = get_close_matches(wanted, longer or self.spellings, 4 if longer else 1, 0)
        return list(dict.fromkeys(self.spellings[spelling][0] for spelling in close))

    def fitted(self, condition: Condition) -> Condition:
        name, per = self.named(condition.variable), condition.per and self.named(condition.per)
        for needed in (name * condition.is_numeric, per):
            if needed and needed not in self.numeric:
                raise OptionError(
                    f"{self.option}: {needed!r} has no numbers. Name it alone, or test its text "
                    "with '='."
                )
        lasts = name in self.lasting and not condition.is_numeric
        return condition.model_copy(update={"variable": name, "per": per, "lasts": lasts})


class _Parser:
    """Recursive descent. There are no tokens, since a name may hold any word or bracket."""

    def __init__(self, written: str, variables: _Variables) -> None:
        self.written, self.rest, self.variables, self.depth = written, written, variables, 0

    def take(self, pattern: str) -> str:
        """What comes next, if it fits the pattern."""
        found = re.match(pattern, self.rest, re.IGNORECASE)
        if found:
            self.rest = self.rest[found.end() :].lstrip()
        return found[0] if found else ""

    def need(self, pattern: str, wanted: str) -> str:
        return self.take(pattern) or self.refuse(wanted)

    def refuse(self, wanted: str) -> NoReturn:
        read = self.written.removesuffix(self.rest).strip()
        place = f"at {self.rest.split()[0]!r}" if self.rest else "at its end"
        place += f", after {read!r}" * bool(read)
        option = self.variables.option
        raise OptionError(f"{option}: cannot read the rule {place}. Expected {wanted}.")

    def rule(self, word: Any = "or") -> Rule:
        parts: list[Rule] = []
        while not parts or self.take(rf"{word}\b"):
            parts.append(self.rule("and") if word == "or" else self.term())
        return Combination(word=word, parts=tuple(parts)) if parts[1:] else parts[0]

    def term(self) -> Rule:
        negated = not self.known_name() and self.take(r"not\b")
        rule = (not self.known_name() and self.after()) or self.part()
        if negated:
            rule = Combination(word="not", parts=(rule,))
        for _ in range(MOST_BRACKETS):
            if self.take(r"for\b"):
                rule = Combination(word="for", parts=(rule,), duration=self.duration())
            elif after := self.after():
                rule = Combination(word="and", parts=(rule, after))
        return rule

    def after(self) -> Rule | None:
        if not self.take(r"after\b"):
            return None
        part = self.part()
        within = self.duration() if self.take(r"within\b") else 0
        return Combination(word="after", parts=(part,), duration=within)

    def part(self) -> Rule:
        if self.known_name() or not self.take(r"\("):
            return self.variables.fitted(self.condition())
        self.depth += 1
        if self.depth > MOST_BRACKETS:
            raise LimitError(
                f"{self.variables.option}: brackets go at most {MOST_BRACKETS} deep.",
                limit=MOST_BRACKETS,
            )
        rule = self.rule()
        self.need(r"\)", "a closing bracket")
        self.depth -= 1
        return rule

    def condition(self) -> Condition:
        fields: dict[str, Any] = {"variable": self.name()}
        while self.take(r"per\b"):
            unit = self.take(r"(minute|hour|day|week)\b")
            key = "per_time" if unit else "per"
            if key in fields:
                self.refuse("a test: a rule divides by one variable and one time")
            fields[key] = self.span(f"1 {unit}") if unit else self.name()
        sign = self.take(r"[<>!=]=|[<>=≥≤≠]|(is|rises|falls)\b").lower()
        test = "!=" if sign == "is" and self.take(r"not\b") else _SIGNS.get(sign, sign)
        divided = len(fields) > 1
        if divided and test not in (">=", ">", "<=", "<"):
            self.rest = f"{sign} {self.rest}".strip()
            self.refuse("a level such as '< 0.5'")
        if test in ("rises", "falls"):
            self.take(r"by\b")
            amount = self.need(rf"(?=[0.]*[1-9]){_NUMBER}", "an amount above zero")
            fields |= {"amount": float(amount), "percent": bool(self.take("%"))}
            self.need(r"(within|in)\b", "'within' and a duration")
            fields["within"] = self.duration()
        elif test in ("=", "!="):
            text = self.take(_QUOTED)[1:-1] or self.need(
                rf"\S.*?(?=\s+{_WORD}|\s*\)|$)", "a number or a text"
            )
            numeric = fields["variable"] in self.variables.numeric and re.fullmatch(_NUMBER, text)
            fields["amount"] = float(text) if numeric else text
        elif test:
            fields["amount"] = float(self.need(_NUMBER, "a number such as 4 or 0.5"))
        return Condition(test=test or "happens", **fields)  # type: ignore[arg-type]

    def known_name(self) -> str:
        """The longest variable's name that comes next, and is followed by a word of the grammar."""
        texts = (self.rest[: end.start()] for end in _NAME_ENDS.finditer(self.rest))
        known = (text for text in texts if text.lower() in self.variables.spellings)
        return max(known, key=len, default="")

    def name(self) -> str:
        written = self.take(_QUOTED)[1:-1] or self.take(re.escape(self.known_name()))
        if written:
            return self.variables.named(written)
        if not self.rest or re.match(rf"(?i){_WORD}|[<>=)]", self.rest):
            self.refuse("a variable")
        written = _NAME_ENDS.split(self.rest, 1)[0]
        words = written.split()
        for count in range(len(words) - 1, 0, -1):
            if (start := " ".join(words[:count])).lower() in self.variables.spellings:
                self.take(r"\s+".join(map(re.escape, words[:count])))
                nearest = self.variables.nearest(written)[0]
                other = nearest not in self.variables.spellings[start.lower()]
                self.refuse(_NEXT + f". The nearest variable is {nearest!r}" * other)
        return self.variables.named(written)

    def duration(self) -> float:
        pattern = rf"(?=[0.]*[1-9]){_NUMBER}(\s*(?!{_WORD})[a-z]+)?"
        return self.span(self.need(pattern, "a duration above zero, such as 6h"))

    def span(self, written: str) -> float:
        return in_units(self.variables.events.clock.duration(written, self.variables.option))
