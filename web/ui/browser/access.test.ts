import { button, confirm, expect, goTo, signIn, test } from "./fixtures";
import { everyView } from "./views";

const password = "correct horse battery";

test("a link signs in once, and a password signs in to the page that was asked for", async ({ page, cluster, expected }) => {
  expected.push(/status of 401.*\/login/);
  const link = await cluster.signInLink();
  await page.goto(link);
  await goTo(page, "Access");
  await button(page, "Add a user").click();
  await page.getByLabel("User name").fill("oncall");
  await page.getByLabel("Password").fill(password);
  await page.getByLabel("Role").selectOption("operator");
  await confirm(page, "Add");
  await page.goto("about:blank");
  await page.goto(cluster.url);
  await button(page, "Account and theme").click();
  await page.getByRole("menuitem", { name: "Sign out" }).click();
  await expect(button(page, "Sign in")).toBeVisible();

  await page.goto(link);
  await expect(page.getByRole("alert")).toContainText(/link/);
  await page.goto(`${cluster.url}/access/tokens`);
  await signIn(page, "oncall", "not the password");
  await expect(page.getByRole("alert")).toContainText(/password/);
  await signIn(page, "oncall", password);
  await button(page, "Create a token").click();
  await page.getByLabel("Name").fill("ci");
  await button(page, "Create").click();
  const token = await page.getByRole("dialog", { name: "The token ci" }).locator(".command code").innerText();
  const me = await fetch(`${cluster.url}/api/v3/me`, { headers: { Authorization: `Bearer ${token}` } });
  expect(await me.json()).toEqual({ User: "oncall", Token: "ci", Role: "viewer" });

  expected.push(/status of 401/, /ERR_INCOMPLETE_CHUNKED_ENCODING/);
  await cluster.run(["user", "remove", "oncall"]);
  await expect(button(page, "Sign in")).toBeVisible();
});

test("a viewer is offered no change, and is refused every one", async ({ page, cluster, expected }) => {
  await cluster.apply("shop", [{ Name: "web", Command: "sleep 999", Instances: 1, Environment: ["PASSWORD=swordfish"] }]);
  await cluster.run(["snapshot", "add", "shop"]);
  await cluster.submit({ Name: "report", Command: "sleep 999", Environment: ["PASSWORD=swordfish"] });
  await cluster.submit({ Name: "nightly", Command: "true", Schedule: "@yearly" });
  await cluster.run(["user", "add", "guest", "--role=viewer", "--password-stdin"], password);
  await page.goto(cluster.url);
  await signIn(page, "guest", password);
  await expect(page.getByRole("status", { name: "Verdict" })).toBeVisible();

  const changes =
    /^(Actions (on|for)|More actions|Add|Deploy|Edit|Scale|Start|Stop|Restart|Drain|Cordon|Remove|Roll back|Take a|Settings|Terminal|Connect|Promote|Run a|Load test)\b/;
  for (const view of await everyView(cluster)) {
    await page.goto(cluster.url + view);
    await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
    await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
    const main = page.getByRole("main");
    expect(
      await main
        .getByRole("button", { name: changes })
        .or(main.locator("a.button", { hasText: changes }))
        .allInnerTexts(),
      view,
    ).toEqual([]);
    await expect(main).not.toContainText("swordfish");
  }

  expected.push(/status of 403/);
  const before = await cluster.run(["service", "list", "web", "--json"]);
  const answers = await page.evaluate(
    async (id) => {
      const headers = { "Serviced-Session-Key": localStorage.getItem("serviced.key") ?? "" };
      const { paths } = (await (await fetch("/api/v3/openapi.json", { headers })).json()) as { paths: Record<string, object> };
      const answers: Record<string, number> = {};
      for (const [path, operations] of Object.entries(paths)) {
        // Their own credentials are theirs to change.
        if (/^\/(login|logout|me|tokens|sign-in-links)/.test(path)) continue;
        for (const method of Object.keys(operations).filter((method) => method !== "get")) {
          const response = await fetch(`/api/v3${path.replace(/\{\w+\}/g, id)}`, {
            method: method.toUpperCase(),
            headers,
            body: "{}",
          });
          answers[`${method} ${path}`] = response.status;
        }
      }
      return answers;
    },
    await cluster.serviceID("web"),
  );
  expect(answers).toHaveProperty(["post /services/stop"]);
  expect(Object.entries(answers).filter(([, status]) => status !== 403)).toEqual([]);
  expect(await cluster.run(["service", "list", "web", "--json"])).toBe(before);
});
