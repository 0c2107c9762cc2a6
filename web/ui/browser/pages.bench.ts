import { expect, test, type Page } from "@playwright/test";
import { viewsOf } from "./views";

const rounds = 3;

/** Runs in the page. It is usable once it has its heading, nothing in it is still loading, and that has been painted. */
function noteWhenUsable(): void {
  function look(): void {
    if (document.querySelector("main h1") && !document.querySelector(".loading")) {
      setTimeout(() => (document.documentElement.dataset["usable"] = String(performance.now())));
    } else requestAnimationFrame(look);
  }
  requestAnimationFrame(look);
}

async function millisToOpen(page: Page, url: string): Promise<number> {
  await page.goto("about:blank");
  await page.goto(url, { waitUntil: "commit" });
  const usable = await page.locator("html[data-usable]").getAttribute("data-usable");
  await expect(page.getByRole("alert")).toHaveCount(0);
  return Math.round(Number(usable));
}

test("each page, from its link and with an empty cache", async ({ page, context }) => {
  const link = new URL(process.env["SERVICED_LINK"] ?? "");
  await page.goto(link.href);
  await page.getByRole("status", { name: "Verdict" }).waitFor();
  const [service, host] = await page.evaluate(() => {
    const headers = { "Serviced-Session-Key": localStorage.getItem("serviced.key") ?? "" };
    const firstOf = async (list: string): Promise<string> =>
      ((await (await fetch(`/api/v3/${list}`, { headers })).json()) as [{ ID: string }])[0].ID;
    return Promise.all([firstOf("services"), firstOf("hosts")]);
  });
  const devtools = await context.newCDPSession(page);
  await devtools.send("Network.enable");
  await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });
  await page.addInitScript(noteWhenUsable);

  const medians: Record<string, number> = {};
  for (const view of new Set(viewsOf(service, service, host))) {
    const times: number[] = [];
    while (times.length < rounds) times.push(await millisToOpen(page, link.origin + view));
    const name = view.replace(service, "ID").replace(host, "ID");
    medians[name] = times.sort((a, b) => a - b)[rounds >> 1] ?? NaN;
    console.log(`${name.padEnd(28)} ${String(medians[name]).padStart(5)} ms  (${times.join(", ")})`);
  }
  console.log(JSON.stringify({ slowest_ms: Math.max(...Object.values(medians)), pages: medians }));
});
