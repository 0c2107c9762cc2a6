import type { Page } from "@playwright/test";

export interface View {
  name: string;
  path: string;
  /** Matches once the page shows its content. */
  usable: string;
}

const rounds = 3;

/** Runs in the page, and notes when the first frame with the content has been painted. */
function noteWhenUsable(views: View[]): void {
  const usable = views.find((view) => view.path === location.pathname)?.usable;
  function look(): void {
    if (usable && document.querySelector(usable))
      setTimeout(() => (document.documentElement.dataset["usable"] = String(performance.now())));
    else requestAnimationFrame(look);
  }
  requestAnimationFrame(look);
}

async function millisToOpen(page: Page, url: string): Promise<number> {
  await page.goto("about:blank");
  await page.goto(url, { waitUntil: "commit" });
  return Math.round(Number(await page.locator("html[data-usable]").getAttribute("data-usable")));
}

/** Opens each view from its link with an empty cache, and prints the median time. */
export async function timePages(page: Page, product: string, origin: string, views: View[]): Promise<void> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable");
  await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });
  await page.addInitScript(noteWhenUsable, views);
  let slowest = 0;
  for (const { name, path } of views) {
    const times: number[] = [];
    while (times.length < rounds) times.push(await millisToOpen(page, origin + path));
    const median = times.sort((a, b) => a - b)[rounds >> 1] ?? NaN;
    slowest = Math.max(slowest, median);
    console.log(`${product} ${name.padEnd(28)} ${String(median).padStart(5)} ms  (${times.join(", ")})`);
  }
  console.log(JSON.stringify({ product, slowest_ms: slowest }));
}
