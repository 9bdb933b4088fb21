from textual.app import App

from workbench.tui.widgets.changing_text import ChangingText


async def test_text_that_grows_between_a_layout_and_its_own_next_turn_gets_its_rows():
    app, text = App(), ChangingText("one")
    async with app.run_test() as pilot:
        await app.mount(text)
        await pilot.pause()
        text.update("one\ntwo")
        app.screen._clear_arrangement_cache()
        app.screen._refresh_layout()
        text.update("one\ntwo\nthree")
        await pilot.pause(0.1)
        assert text.size.height == 3
