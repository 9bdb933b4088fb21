from pathlib import Path

from workbench.engine.planning.planner import make_plan
from workbench.engine.recipe.model import Recipe
from workbench.engine.recipe.reading import override


def recipe_of(**flags):
    typed = {key: value if isinstance(value, list | int) else str(value) for key, value in flags.items()}
    return override(Recipe(), typed, Path.cwd())


def plan_for(home, until="test", **flags):
    return make_plan(home, recipe_of(**flags), until)


def build_argv(plan):
    """The arguments of the last call of build.py."""
    return [step.argv for step in plan.steps if "build/build.py" in step.argv][-1]


def messages(plan, check_id):
    return "\n".join(f"{check.level}: {check.message} {check.fix}" for check in plan.checks if check.id == check_id)
