import { test } from "@playwright/test";
import { timePages } from "./timing";

test("Nomad's lists and its map", async ({ page }) => {
  const row = "table tbody tr";
  await timePages(page, "Nomad", "http://127.0.0.1:4646", [
    { name: "jobs", path: "/ui/jobs", usable: row },
    { name: "a job", path: "/ui/jobs/s0@default", usable: row },
    { name: "clients", path: "/ui/clients", usable: row },
    { name: "topology", path: "/ui/topology", usable: ".topo-viz-node" },
  ]);
});
