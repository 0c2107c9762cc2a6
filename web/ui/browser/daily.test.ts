// What an operator does daily, done in the pages and judged through the command line or on disk.
import type { Page } from "@playwright/test";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "./cluster";
import { button, confirm, expect, goTo, test } from "./fixtures";

const idle = "while sleep 1; do :; done";

async function healthyCount(cluster: Cluster, path: string): Promise<number> {
  const statuses = JSON.parse(await cluster.run(["service", "status", path, "--json"])) as {
    Path: string;
    Tally: { Healthy?: number };
  }[];
  return statuses.find((status) => status.Path === path)?.Tally.Healthy ?? 0;
}

async function openTab(page: Page, name: string): Promise<void> {
  await page.getByRole("navigation", { name: "Parts of this page" }).getByRole("link", { name }).click();
}

async function choose(page: Page, menu: string, item: string): Promise<void> {
  await button(page, menu).click();
  await page.getByRole("menuitem", { name: item }).click();
}

test("deploy with a preview, scale, stop and start", async ({ admin: page, cluster, expected }) => {
  expected.push(/status of 400.*\/templates\/compile/);
  await page.getByRole("link", { name: "Deploy an application" }).click();
  const source = page.getByLabel("Template or Compose file");
  await source.fill("Name: shop\nServices:\n  - {Name: web, Instances: many}\n");
  await button(page, "Next").click();
  await expect(page.getByRole("alert")).toContainText(/:3: .*Instances/);
  await source.fill(`Name: shop\nServices:\n  - {Name: web, Command: "${idle}", Instances: 2, RAMCommitment: 64M}\n`);
  await button(page, "Next").click();
  await page.getByLabel("Deployment name").fill("prod");
  await button(page, "Next").click();
  const previewed = page.getByRole("list", { name: "Placement preview" }).locator("strong");
  await expect(previewed).toHaveCount(2);
  const hosts = (await previewed.allInnerTexts()).map((name) => name.trim());
  expect(await cluster.run(["service", "list", "--json"])).toBe("[]");

  await button(page, "Deploy").click();
  const instances = page.getByRole("table", { name: "Instances" });
  await expect(instances.getByText("healthy")).toHaveCount(2);
  for (const host of hosts) await expect(instances).toContainText(host);

  await button(page, "Scale").click();
  await page.getByRole("dialog").getByLabel("Instances").fill("5");
  await confirm(page, "Scale");
  await expect(instances.getByText("healthy")).toHaveCount(5);
  expect(await healthyCount(cluster, "prod/web")).toBe(5);

  await button(page, "Stop").click();
  await expect(page.getByRole("dialog")).toContainText("5 instances");
  await confirm(page, "Stop");
  await expect.poll(() => healthyCount(cluster, "prod/web")).toBe(0);
  await button(page, "Start").click();
  await expect(instances.getByText("healthy")).toHaveCount(5);

  await goTo(page, "History");
  await button(page, "Changes").click();
  await expect(page.getByRole("list", { name: "Records" })).toContainText("scaled prod/web from 2 to 5");
});

test("a Compose file is given its variables, and an update names the services that it removes", async ({
  admin: page,
  cluster,
}) => {
  await cluster.apply("shop", [{ Name: "web", Command: idle, Instances: 1 }]);
  await page.goto(`${cluster.url}/deploy`);
  await page.getByLabel("Template or Compose file").fill("name: shop\nservices:\n  front: {image: 'front:${TAG:?is needed}'}\n");
  await page.getByLabel("Variables").fill("TAG=7");
  await button(page, "Next").click();
  await page.getByLabel("Deployment name").fill("prod");
  await button(page, "Next").click();
  await expect(page.getByRole("alert")).toContainText("stops and removes what the file does not name: prod/shop/web.");
  await button(page, "Update, and remove 1 service").click();
  await expect.poll(() => cluster.run(["service", "list", "--json"])).toContain("front:7");
});

test("a removal that is refused says so, and that the service was stopped", async ({ admin: page, cluster, expected }) => {
  expected.push(/status of 400/);
  await cluster.apply("shop", [
    { Name: "db", Command: idle, Instances: 1 },
    { Name: "web", Command: idle, Instances: 1, DependsOn: ["db"] },
  ]);
  await page.goto(`${cluster.url}/services/${await cluster.serviceID("db")}`);
  await choose(page, "More actions", "Remove");
  await page.getByLabel("Type db to confirm").fill("db");
  await confirm(page, "Stop and remove");
  await expect(page.getByRole("log", { name: "Messages" })).toContainText(
    /db is now stopped, but its removal failed: .*DependsOn/,
  );
});

test("a failure appears, leads to its cause in one click, and clears", async ({ admin: page, cluster }) => {
  const fault = join(cluster.dir, "fault");
  const HealthChecks = { database: { Script: `! cat ${fault} 2>/dev/null`, Interval: 0.2 } };
  await cluster.apply("shop", [{ Name: "web", Command: idle, Instances: 1, HealthChecks }]);
  const verdict = page.getByRole("status", { name: "Verdict" });
  await expect(verdict).toContainText("All is well");
  await expect(verdict).toContainText("1 healthy");

  writeFileSync(fault, "the database does not answer");
  await expect(verdict).toContainText("1 problem needs attention");
  await page.getByRole("list", { name: "Problems" }).getByRole("link").click();
  await expect(page.getByRole("region", { name: "What is wrong" })).toContainText("the database does not answer");

  rmSync(fault);
  await expect(page.getByRole("region", { name: "What is wrong" })).toBeHidden();
  await goTo(page, "Overview");
  await expect(verdict).toContainText("All is well");
});

test("edit with a diff, and roll the revision back", async ({ admin: page, cluster }) => {
  await cluster.apply("shop", [
    { Name: "web", Command: `echo version $VERSION; ${idle}`, Environment: ["VERSION=one"], Instances: 1 },
  ]);
  const output = (): Promise<string> => cluster.run(["service", "logs", "web"]).catch(() => "");
  await page.goto(`${cluster.url}/services/${await cluster.serviceID("web")}/configuration`);
  await button(page, "Edit").click();
  const definition = page.getByLabel("Definition, as YAML");
  await definition.fill((await definition.inputValue()).replace("VERSION=one", "VERSION=two"));
  await page.getByRole("button", { name: /^Review/ }).click();
  const differences = page.getByRole("dialog").getByRole("group", { name: "Differences" });
  await expect(differences).toContainText("- one");
  await expect(differences).toContainText("+ two");
  expect(await output()).toContain("version one");
  await confirm(page, "Roll out");
  await expect.poll(output).toContain("version two");

  await openTab(page, "Revisions");
  await page.getByRole("button", { name: /^Roll back/ }).click();
  await expect(differences).toContainText("+ one");
  await confirm(page, "Roll back");
  await expect.poll(output).toContain("version one");
});

test("take a snapshot, change the data in a terminal, and roll back", async ({ admin: page, cluster }) => {
  await cluster.apply("shop", [
    { Name: "db", Command: idle, Instances: 1, Volumes: [{ ResourcePath: "books", ContainerPath: "/data" }] },
  ]);
  const inside = (script: string): Promise<string> => cluster.run(["service", "attach", "db", "sh", "-c", script]);
  const ledger = (): Promise<string> => inside("cat data/ledger").catch(() => "");
  await inside("echo before > data/ledger");

  await goTo(page, "Snapshots");
  await button(page, "Take a snapshot").first().click();
  await page.getByLabel("Tag").fill("good");
  await confirm(page, "Take a snapshot");
  const row = page.getByRole("table", { name: "Snapshots" }).getByRole("row").filter({ hasText: "good" });
  await expect(row).toBeVisible();

  await page.goto(`${cluster.url}/services/${await cluster.serviceID("db")}/terminal`);
  await page.getByRole("button", { name: /^Connect/ }).click();
  await expect(page.locator(".xterm-rows")).toContainText(/[$#]/);
  await page.keyboard.type("echo after > data/ledger; echo $((6 * 7))x\n");
  await expect(page.locator(".xterm-rows")).toContainText("42x");
  expect(await ledger()).toBe("after");

  await goTo(page, "Snapshots");
  await button(row, "Roll back").click();
  await expect(page.getByRole("dialog")).toContainText("books");
  await expect(button(page.getByRole("dialog"), "Roll back")).toBeDisabled();
  await page.getByLabel("Type prod/shop to confirm").fill("prod/shop");
  await confirm(page, "Roll back");
  await expect.poll(ledger).toBe("before");

  await openTab(page, "Backups");
  await page.getByLabel("Passphrase").fill("a long passphrase");
  await page.getByLabel("The same again").fill("a long passphrase");
  const download = page.waitForEvent("download");
  await button(page, "Download").click();
  expect((await download).suggestedFilename()).toMatch(/^backup-.*\.age$/);
  expect(await (await download).failure()).toBeNull();
});

test("allow preemption, preview an eviction, and drain a card", async ({ admin: page, cluster }) => {
  await cluster.apply("batch", [{ Name: "filler", Command: idle, Instances: 6, GPU: { Memory: "5G" } }]);
  await page.goto(`${cluster.url}/pools/default`);
  await button(page, "Settings").click();
  await page.getByLabel("Strategy").selectOption("defrag");
  await page.getByLabel("GPUs").fill("7.5");
  await page.getByLabel(/^Preemption/).check();
  await page.getByLabel("Privileged containers").check();
  await confirm(page, "Save");
  expect(JSON.parse(await cluster.run(["pool", "list", "default", "--json"]))).toMatchObject({
    Strategy: "defrag",
    Preemption: true,
    Permissions: { Privileged: true, Processes: true },
    AppQuota: { MilliGPUs: 7500 },
  });

  await page.goto(`${cluster.url}/deploy`);
  const urgent = { Name: "urgent", Command: idle, Instances: 1, Priority: 5, GPU: { Count: 1 } };
  await page.getByLabel("Template or Compose file").fill(JSON.stringify({ Name: "urgent", Services: [urgent] }));
  await button(page, "Next").click();
  await page.getByLabel("Deployment name").fill("now");
  await button(page, "Next").click();
  await expect(page.getByRole("table", { name: "Steps" })).toContainText(/prod\/batch\/filler\/\devict/);
  await button(page, "Deploy").click();
  const instances = page.getByRole("table", { name: "Instances" });
  await expect(instances.getByText("healthy")).toHaveCount(1);

  await cluster.run(["service", "stop", "filler"]);
  await instances.getByRole("link", { name: /^dev-/ }).click();
  const itsCard = page.getByRole("table", { name: "GPUs" }).getByRole("row").filter({ hasText: "now/urgent/0" });
  const card = await itsCard.locator("strong").innerText();
  await choose(page, `Actions on ${card}`, "Drain");
  await confirm(page, "Drain");
  await expect(itsCard.locator("strong")).toHaveText(card === "card0" ? "card1" : "card0");
});

test("add a pool, see what waits there, and drain a host", async ({ admin: page, cluster }) => {
  await cluster.apply("shop", [{ Name: "web", Command: idle, Instances: 3 }]);
  await goTo(page, "Pools");
  await button(page, "Add a pool").click();
  await page.getByLabel("Name", { exact: true }).fill("50% batch");
  await page.getByLabel("Strategy").selectOption("pack");
  await confirm(page, "Add");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("50% batch");
  await page.reload();
  await expect(page.getByRole("definition").filter({ hasText: /^pack$/ })).toBeVisible();

  await cluster.apply("nightly", [{ Name: "report", Command: idle, Instances: 2 }], ["--pool=50% batch", "--deployment=nightly"]);
  await goTo(page, "Waiting");
  await expect(page.getByRole("main")).toContainText("nightly/nightly/report2 instances");
  await expect(page.getByRole("main")).toContainText(/add a host to pool/i);
  // Field failure 06: which rule excluded how many hosts.
  await cluster.run(["host", "label", "dev-1", "disk=ssd"]);
  const big = { Name: "big", Command: idle, Instances: 1, Constraints: "disk=ssd", RAMCommitment: "32T" };
  await cluster.apply("stuck", [big], ["--deployment=stuck"]);
  await expect(page.getByRole("main")).toContainText("2 of 3 not labelled to meet disk=ssd");
  await expect(page.getByRole("main")).toContainText("1 of 3 short of memory");

  await goTo(page, "Hosts");
  await choose(page, "Actions on dev-2", "Drain");
  await expect(page.getByRole("dialog").getByRole("table", { name: "Steps" })).toContainText("prod/shop/web");
  await confirm(page, "Drain");
  await expect(page.getByRole("row").filter({ hasText: "dev-2" })).toContainText("drained");
  await goTo(page, "Map");
  const box = page.getByRole("listitem").filter({ hasText: "dev-2" });
  await expect(box).toContainText("0 instances");
  await expect(page.getByRole("link", { name: /^prod\/shop\/web\/\d: healthy/ })).toHaveCount(3);

  await goTo(page, "Hosts");
  await choose(page, "Actions on dev-2", "Remove");
  await page.getByLabel(/^It is stolen/).check();
  await page.getByRole("dialog").getByRole("textbox").fill("dev-2");
  await confirm(page, "Remove");
  await expect(page.getByRole("row").filter({ hasText: "dev-2" })).toHaveCount(0);
});
