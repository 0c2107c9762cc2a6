import type { LaunchOptions } from "@playwright/test";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Uses the machine's own Chromium, and lets it reach nothing but this machine. */
export function launchOptions(): LaunchOptions {
  const directories = (process.env["PATH"] ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    directories.map((directory) => join(directory, name)),
  );
  const executablePath = process.env["CHROMIUM"] ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on the PATH; install it, or name it in CHROMIUM");
  return {
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  };
}
