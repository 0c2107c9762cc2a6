import { test } from "@playwright/test";
import { timePages } from "./timing";
import { viewsOf } from "./views";

test("each page, from its link and with an empty cache", async ({ page }) => {
  const link = new URL(process.env["SERVICED_LINK"] ?? "");
  await page.goto(link.href);
  await page.getByRole("status", { name: "Verdict" }).waitFor();
  const [service, host] = await page.evaluate(() => {
    const headers = { "Serviced-Session-Key": localStorage.getItem("serviced.key") ?? "" };
    const firstOf = async (list: string): Promise<string> =>
      ((await (await fetch(`/api/v3/${list}`, { headers })).json()) as [{ ID: string }])[0].ID;
    return Promise.all([firstOf("services"), firstOf("hosts")]);
  });
  const views = [...new Set(viewsOf(service, service, host))];
  // It has its heading, nothing in it is still loading, and nothing failed.
  const usable = "body:has(main h1):not(:has(.loading, [role=alert]))";
  await timePages(
    page,
    "serviced",
    link.origin,
    views.map((path) => ({ path, usable, name: path.replace(service, "ID").replace(host, "ID") })),
  );
});
