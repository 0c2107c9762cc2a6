import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Cluster } from "./cluster";

interface Fixtures {
  cluster: Cluster;
  /** A page that is signed in as the admin. */
  admin: Page;
  /** What the console may say in this test. Chromium logs every refused or broken request there. */
  expected: RegExp[];
}

/** Each test has a cluster of its own, and fails on any complaint in the console or any request to another address. */
export const test = base.extend<Fixtures>({
  cluster: async ({}, use) => {
    const cluster = new Cluster();
    try {
      await cluster.start();
      await use(cluster);
    } finally {
      await cluster.remove();
    }
  },
  expected: ({}, use) => use([]),
  page: async ({ cluster, page, expected }, use) => {
    const complaints: string[] = [];
    page.on(
      "console",
      (message) =>
        ["error", "warning"].includes(message.type()) && complaints.push(`${message.text()} (${message.location().url})`),
    );
    page.on("pageerror", (error) => complaints.push(String(error)));
    page.on("request", (request) => request.url().startsWith(cluster.url) || complaints.push(`a request for ${request.url()}`));
    await use(page);
    await page.close();
    expect(complaints.filter((complaint) => !expected.some((pattern) => pattern.test(complaint)))).toEqual([]);
  },
  admin: async ({ cluster, page }, use) => {
    await page.goto(await cluster.signInLink());
    await expect(page.getByRole("status", { name: "Connection" })).toHaveText("Live");
    await use(page);
  },
});

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

export async function goTo(page: Page, area: string): Promise<void> {
  await page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: area }).click();
}

/** Presses the open dialog's button, and waits for it to close. */
export async function confirm(page: Page, action: string): Promise<void> {
  await button(page.getByRole("dialog"), action).click();
  await expect(page.getByRole("dialog")).toBeHidden();
}

export async function signIn(page: Page, name: string, password: string): Promise<void> {
  await page.getByLabel("User name").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

export { expect };
