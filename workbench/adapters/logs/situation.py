"""What is known of the run that wrote a log, and the advice that fits it."""

import re
from typing import NamedTuple

from workbench.adapters.logs.rules import Advice, Rule, Settings, Trait, rule_book


class Situation(NamedTuple):
    traits: frozenset[str] = frozenset()
    # By recipe key, the settings that the run had. It has only the keys that its workload heeds.
    # None for a log from elsewhere.
    settings: Settings | None = None

    def with_traits_of(self, text: str) -> "Situation":
        shown = {trait for trait, sign in rule_book().signs.items() if re.search(sign, text)}
        return self._replace(traits=self.traits | shown)

    def expects(self, rule: Rule) -> bool:
        """Return whether the rule's line is usual in such a run, and so explains nothing."""
        return not self.traits.isdisjoint(rule.harmless_when)

    def advice(self, rule: Rule) -> Advice:
        """Return the rule's advice for this run, with settings only if repeating the run with them would help."""
        usual = Advice([], " ".join([rule.fix, *self._asides(rule)]), rule.settings)
        advice = next((each for each in rule.advice if self.traits.issuperset(each.when)), usual)
        if self.settings is None or not advice.settings:
            return advice
        if not advice.settings.keys() <= self.settings.keys():
            return Advice(advice.when, advice.fix)
        if all(set(values) <= set(self.settings[key]) for key, values in advice.settings.items()):
            return Advice(advice.when, f"{advice.fix} This run already had {in_words(advice.settings)}.")
        return advice

    def _asides(self, rule: Rule) -> list[str]:
        knows_workload = self.settings is not None or Trait.TESTS in self.traits
        return [] if knows_workload else [advice.aside for advice in rule.advice if advice.aside]


def in_words(settings: Settings) -> str:
    return " ".join(value for values in settings.values() for value in values)
