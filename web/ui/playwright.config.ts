import { defineConfig } from "@playwright/test";
import { launchOptions } from "./browser/chromium";

export default defineConfig({
  testDir: "browser",
  testMatch: "*.test.ts",
  outputDir: "../../.cache/browser",
  globalSetup: "./browser/build.ts",
  forbidOnly: true,
  workers: 2,
  // These only end a test that hangs. They are far above what a loaded machine needs.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  use: {
    launchOptions: launchOptions(),
    viewport: { width: 1360, height: 860 },
    actionTimeout: 60_000,
    screenshot: "only-on-failure",
  },
});
