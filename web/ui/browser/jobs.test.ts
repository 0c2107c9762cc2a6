import { button, confirm, expect, goTo, test } from "./fixtures";

test("a job's faults are shown, its tasks are followed to their output, and it is stopped", async ({ admin: page, expected }) => {
  expected.push(/status of 400.*\/jobs/);
  await goTo(page, "Jobs");
  await button(page, "Run a job").click();
  const file = `Name: sums\nCount: 3\nCommand: echo "<b>task {{.InstanceID}}"; case {{.InstanceID}} in 1) exit 3;; 2) sleep 999;; esac\n`;
  await page.getByLabel("Job file").fill(`${file}Retries: many`);
  await button(page, "Run").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("Retries");
  await page.getByLabel("Job file").fill(file);
  await confirm(page, "Run");
  const main = page.getByRole("main");
  await expect(main).toContainText("1 of 3 tasks succeeded, 1 failed, 1 running");

  // A host's page links to a task as it would to an instance of a service.
  await page.getByRole("table", { name: "Tasks under way" }).getByRole("link").click();
  await page.getByRole("table", { name: "Instances" }).getByRole("link", { name: "sums/2" }).click();
  await expect(page).toHaveURL(/\/jobs\/\w+\?instance=2/);

  await page.getByRole("link", { name: "Task 1", exact: true }).click();
  await expect(page.getByRole("log", { name: "Output" })).toContainText("<b>task 1");
  await expect(main).not.toContainText("<b>task 0");
  await button(page, "Stop").click();
  await confirm(page, "Stop");
  await expect(main.locator("header .badge")).toHaveText("stopped");
});

test("a load test starts from its target's page, and ends in a report", async ({ admin: page, cluster }) => {
  const server = `require("http").createServer((_, reply) => reply.end("ok")).listen(process.env.SERVICED_PORT_HTTP, "127.0.0.1")`;
  await cluster.apply("shop", [
    {
      Name: "web",
      Instances: 1,
      Command: `exec '${process.execPath}' -e '${server}'`,
      Endpoints: [{ Name: "http", Application: "web", Purpose: "export", Protocol: "tcp", PortNumber: 8080 }],
      HealthChecks: { listens: { TCP: 8080, Interval: 0.2 } },
    },
  ]);
  await page.goto(`${cluster.url}/services/${await cluster.serviceID("web")}`);
  await button(page, "Load test").click();
  await page.getByLabel("Requests a second").fill("20");
  await page.getByLabel("Seconds", { exact: true }).fill("1");
  await page.getByLabel("Thresholds").fill("success>=50%, p99<1us");
  await confirm(page, "Start");

  await expect(page.locator("main header .badge")).toHaveText("failed");
  await expect(page.getByRole("table", { name: "Thresholds" }).locator(".badge")).toHaveText(["met", "not met"]);
  await expect(page.getByRole("group", { name: "Rate" })).toContainText("of 20 asked");
  await expect(page.getByRole("table", { name: "Status codes" })).toContainText("200");
  await expect(page.getByRole("img", { name: "Latency over time" }).locator(".chart-line")).toHaveCount(3);
});
