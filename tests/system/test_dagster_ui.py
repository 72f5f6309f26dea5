import re

import psutil
from playwright.sync_api import expect

from darpan_spark.pipeline import STAGES
from support.browser import browser  # noqa: F401
from support.installation import EXAMPLES, until


def test_the_ui_shows_the_assets_materializes_a_batch_and_stays_on_loopback(darpan, browser):  # noqa: F811
    config, *files = (EXAMPLES / "orders" / name for name in ("saved-run.yaml", "shop.json", "erp.csv"))
    darpan("save", config)
    darpan("run", "orders", *files, "--covers", "2026-12-14")
    # Another loopback address stands for the outside, which no test may listen on.
    with darpan.up(host="127.0.0.2") as dagster:
        ui, port = dagster.address, dagster.port
        family = psutil.Process().children(recursive=True)
        ours = [each for each in family if {"up", "darpan_dagster.launching.ui"} & set(each.cmdline())]
        listening = {c.laddr for each in ours for c in each.net_connections() if c.status == "LISTEN"}
        assert [(ip, at == port) for ip, at in sorted(listening)] == [("127.0.0.1", True), ("127.0.0.2", False)]

        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(90_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        page.add_init_script("localStorage.setItem('communityNux', '1')")
        page.goto(f"{ui}/locations/darpan/asset-groups/reconciliation?token={dagster.secret}")
        for stage in STAGES:
            expect(page.get_by_text(stage, exact=True).first).to_be_visible(timeout=90_000)
        page.get_by_role("button", name=re.compile("Materialize all")).click()
        page.get_by_role("dialog").get_by_text("All", exact=True).click()
        page.get_by_role("button", name=re.compile("Launch")).click()
        until(lambda: [each["finished"] for each in darpan.json("runs")] == [True, True])
        assert [each["differences"] for each in darpan.json("outputs", "list")] == [12, 12]

        page.goto(f"{ui}/assets/generated_outputs?view=events")
        expect(page.get_by_text("12 differences").first).to_be_visible(timeout=90_000)
        expect(page.get_by_role("row", name="only here 3 2", exact=True)).to_be_visible()
