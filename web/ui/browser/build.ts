import { execFileSync } from "node:child_process";
import { resolve } from "node:path";

const root = resolve(import.meta.dirname, "../../..");

export const binary = resolve(root, "bin/serviced");

/** The tests use the committed bundle, as users get it. */
export default function build(): void {
  execFileSync("go", ["build", "-o", binary, "."], { cwd: root, stdio: "inherit", env: { ...process.env, CGO_ENABLED: "0" } });
}
