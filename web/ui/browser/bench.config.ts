import { defineConfig } from "@playwright/test";
import tests from "../playwright.config";

// `go run ./bench pages` makes the cluster, and runs this.
export default defineConfig({
  testMatch: "*.bench.ts",
  outputDir: "../../../.cache/browser",
  timeout: 900_000,
  reporter: "dot",
  use: { ...tests.use, ignoreHTTPSErrors: true },
});
