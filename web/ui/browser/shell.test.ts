import { button, expect, test } from "./fixtures";
import { everyView } from "./views";

test("every view opens from its link, and fits a phone", async ({ admin: page, cluster }) => {
  await cluster.apply("shop", [
    { Name: "web", Command: "sleep 999", Instances: 2, Volumes: [{ ResourcePath: "files", ContainerPath: "/data" }] },
    { Name: "unbroken".repeat(10), Command: "sleep 999", Instances: 1 },
  ]);
  await cluster.run(["snapshot", "add", "shop"]);
  await cluster.submit({ Name: "unbroken".repeat(7), Command: "sleep 999" });
  await page.setViewportSize({ width: 375, height: 700 });
  for (const view of await everyView(cluster)) {
    await page.goto(cluster.url + view);
    await expect(page.getByRole("heading", { level: 1 })).not.toHaveText(/Not found|No such/);
    await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
    expect(await page.getByRole("alert").allInnerTexts(), view).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBeLessThanOrEqual(375);
  }
});

test("the keyboard reaches a host, the theme is kept, and a lost connection shows and mends", async ({
  admin: page,
  cluster,
  expected,
}) => {
  await page.keyboard.type("gh");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Hosts");
  await page.keyboard.press("Control+k");
  await page.getByRole("combobox", { name: "Go to" }).pressSequentially("dev-3");
  await expect(page.getByRole("option")).toHaveText(/dev-3/);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("dev-3");

  const background = (): Promise<string> => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByRole("button", { name: "Account and theme" }).press("Enter");
  await expect(page.getByRole("menuitem", { name: "Light theme" })).toBeFocused();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.reload();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("dev-3");
  expect(await background()).not.toBe(light);

  expected.push(/net::ERR_/, /status of 503/);
  await cluster.stop();
  await expect(page.getByRole("alert").first()).toContainText("The connection to this master is lost");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("dev-3");
  await cluster.start();
  await expect(page.getByRole("status", { name: "Connection" })).toHaveText("Live");
  await cluster.run(["host", "cordon", "dev-3"]);
  await expect(page.getByRole("main").getByText("cordoned", { exact: true })).toBeVisible();
});

test("behind a load balancer, a lost master leaves the page standing, names the others, and hides no failure", async ({
  admin: page,
  cluster,
  expected,
}) => {
  await cluster.apply("shop", [{ Name: "web", Command: "sleep 999", Instances: 1 }]);
  const view = `/services/${await cluster.serviceID("web")}?instance=0`;
  await page.route("**/api/v3/overview", async (route) => {
    const json = (await (await route.fetch()).json()) as { Masters: object[] };
    json.Masters.push({ ID: "m2", Name: "m2", Address: "m2.test:4979", Up: true });
    await route.fulfill({ json });
  });
  await page.goto(cluster.url + view);
  await button(page, "More actions").click();
  await page.getByRole("menuitem", { name: "Remove" }).click();
  await page.getByLabel("Type web to confirm").fill("web");
  await expect(button(page, "Stop and remove")).toBeEnabled();

  expected.push(/net::ERR_/, /status of 50[23]/);
  await page.route("**/api/v3/**", (route) => route.fulfill({ status: 502, contentType: "text/html", body: "Bad Gateway" }));
  const me = page.waitForResponse("**/api/v3/me");
  await page.evaluate(() => dispatchEvent(new Event("visibilitychange"))); // has everything read again now
  await cluster.stop();
  await expect(page.locator(".outage a", { hasText: "m2" })).toHaveAttribute("href", `https://m2.test:4979${view}`);
  await me;

  // This leaves the service's page, which closes the dialog before the answer comes.
  await button(page, "Stop and remove").click();
  await expect(page.getByRole("log", { name: "Messages" })).toContainText("may or may not have been made");
});
