import { button, expect, goTo, test } from "./fixtures";

const markup = `<img src=x onerror=alert(1)><b>`;

test("logs are live and searchable, and markup in them or in a name stays text", async ({ admin: page, cluster, expected }) => {
  const Command = `echo "order 4711 ${markup} was refused"; echo "order 4712 was paid"; i=0; while sleep 0.5; do echo tick $((i += 1)); done`;
  await cluster.apply("shop", [{ Name: markup, Description: markup, Command, Instances: 1 }]);

  await goTo(page, "Applications");
  await page.getByRole("link", { name: markup }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
  await page.getByRole("link", { name: "Logs", exact: true }).click();
  const output = page.getByLabel("Output");
  await expect(output).toContainText(`order 4711 ${markup} was refused`);
  const ticks = await output.getByText(/tick \d+/).count();
  await expect(output).toContainText(`tick ${ticks + 2}`);
  await expect(page.locator("main img, main b")).toHaveCount(0);

  await goTo(page, "History");
  await button(page, "Logs").click();
  await page.getByRole("searchbox").fill("ORDER -paid");
  const records = page.getByRole("list", { name: "Records" }).getByRole("listitem");
  await expect(records).toHaveCount(1);
  await expect(records).toContainText(`order 4711 ${markup} was refused`);
  await expect(records.locator("mark")).toHaveText("order");
  await page.reload();
  await expect(records).toHaveCount(1);
  await expect(page.locator("main img, main b")).toHaveCount(0);

  // When only the search engine is away, the page stays live, so the list itself must say that it has stopped.
  expected.push(/status of 503.*\/history/);
  await page.route("**/api/v3/history?*", (route) =>
    route.fulfill({ status: 503, json: { Kind: "unavailable", Message: "cannot search the history" } }),
  );
  await expect(page.getByRole("main")).toContainText("Newer records are missing: cannot search the history");
  await expect(records).toHaveCount(1);
});
