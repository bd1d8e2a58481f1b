"""Records the README's images from the running app: `.venv/bin/python -m docs.record`."""

import io
from pathlib import Path

from PIL import Image

from benchmarks.browser import create_instrumented_page, launch_chromium, wait_until_idle
from tests.browser.driver import start_server

OUTPUT_DIRECTORY = Path(__file__).parent
GIF_WIDTH = 960
FRAME_DURATION_MS, LAST_FRAME_DURATION_MS = 130, 3000


def main() -> None:
    with start_server() as server, launch_chromium() as browser:
        app = create_instrumented_page(browser, server.url)
        wait_until_idle(app.open("?data=cora&node=1701"))
        app.page.screenshot(path=OUTPUT_DIRECTORY / "playground.png")

        wait_until_idle(app.open("gl-gnn?data=cancer_full"))
        app.drag_timeline(0)
        images = []
        for _ in app.canvas.evaluate("root => root.canvas.player.epochs"):
            wait_until_idle(app)
            screenshot = app.page.screenshot(clip={"x": 0, "y": 0, "width": 1440, "height": 780})
            image = Image.open(io.BytesIO(screenshot))
            image.thumbnail((GIF_WIDTH, GIF_WIDTH), Image.Resampling.LANCZOS)
            images.append(image.convert("RGB"))
            app.canvas.get_by_role("slider", name="Epoch").press("ArrowRight")
            app.page.wait_for_timeout(400)

    # With one palette for all frames, the GIF stores unchanged pixels only once.
    palette = images[len(images) // 4].quantize(128, Image.Quantize.FASTOCTREE)
    first_frame, *later_frames = (
        image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images
    )
    first_frame.save(
        OUTPUT_DIRECTORY / "gl-gnn.gif",
        save_all=True,
        append_images=later_frames,
        duration=[FRAME_DURATION_MS] * len(later_frames) + [LAST_FRAME_DURATION_MS],
        loop=0,
        optimize=True,
    )


if __name__ == "__main__":
    main()
