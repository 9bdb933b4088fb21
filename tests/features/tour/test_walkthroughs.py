import json

import pytest

from tests.support.user import using
from workbench.base.errors import BadInput
from workbench.features.jax_tests.options import JaxTestOptions
from workbench.features.tour.commands import state_on_tour
from workbench.features.tour.practice.project import write_practice_project
from workbench.features.tour.service import Tour
from workbench.features.tour.walkthrough import load_walkthrough
from workbench.tui.app import WorkbenchApp

OURS = """
title = "Our way"
recipe = "p/recipe.toml"

[[step]]
title = "Read [this]"
text = "Press Ctrl+N."

[[step]]
title = "Edit"
text = "Press E."
flags.retries = 3
done.edited = true
edit = { file = "xla/README.md", old = "tiny", new = "small" }
"""


async def test_a_teams_walkthrough_never_edits_their_checkout_and_resumes_with_the_app(home, tmp_path):
    write_practice_project(tmp_path / "p")
    (file := tmp_path / "ours.toml").write_text(OURS)
    tour = Tour(home, str(file))
    async with using(WorkbenchApp(home, state=state_on_tour(tour)), "Our way 1/2: Read [this]") as user:
        await user.presses("ctrl+n", until="2/2")
    async with using(WorkbenchApp(home), "Our way 2/2") as user:
        # One word, since the length of the path before it decides where the notice wraps.
        await user.presses("A", until="yours,")
        assert user.app.recipe[JaxTestOptions].retries == 3
        assert "tiny" in (tmp_path / "p/xla/README.md").read_text()
        (tmp_path / "p/xla/README.md").write_text("small")
        await user.sees("That was the last step")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("done.edited", "done.editted", "line 13: unknown key 'editted' in step 2.\nDid you mean edited?"),
        ("flags.retries", "flags.retrys", "line 12: unknown key 'retrys'"),
        ("done.edited = true", 'done.screen = "wheel"', "Did you mean wheels?"),
        ('text = "Press E."', "", "step 2: Object missing required field `text`"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, expected):
    (file := tmp_path / "ours.toml").write_text(OURS.replace(old, new))
    with pytest.raises(BadInput) as caught:
        load_walkthrough(file)
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    ("step", "title"),
    [(9, "Read the diagnosis"), (10, "Mark a good and a bad commit"), (13, "Keep your first recipe")],
)
def test_a_place_from_the_first_release_leads_to_the_step_that_it_meant(home, step, title):
    Tour(home)
    (file,) = home.data.glob("tours/[!.]*.json")
    place = json.loads(file.read_text()) | {"step": step}
    del place["title"]
    file.write_text(json.dumps(place))
    assert Tour(home).lesson.title == title
