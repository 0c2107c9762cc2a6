import { expect } from "@playwright/test";
import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { binary } from "./build";

/** A real cluster of three hosts with two declared cards each, whose instances are processes. */
export class Cluster {
  readonly dir = mkdtempSync(join(tmpdir(), "serviced-browser-"));
  private readonly adminFile = join(this.dir, "data", "admin.conf");
  private address = "127.0.0.1:0";
  private daemon?: ChildProcess;

  get url(): string {
    return `http://${this.address}`;
  }

  /** After the first time it takes the same port. */
  async start(): Promise<void> {
    const flags = ["--hosts=3", "--runtime=process", "--http-port=0", "--https-port=0", `--listen=${this.address}`];
    const cards = join(this.dir, "cards.json");
    writeFileSync(cards, JSON.stringify({ Cards: ["card0", "card1"].map((ID) => ({ ID, Vendor: "amd", Memory: "8G" })) }));
    this.daemon = spawn(binary, ["dev", ...flags, `--gpus=${cards}`, `--data-dir=${join(this.dir, "data")}`], {
      stdio: "ignore",
    });
    await expect.poll(() => existsSync(this.adminFile), "the cluster is ready").toBe(true);
    this.address = /127\.0\.0\.1:\d+/.exec(readFileSync(this.adminFile, "utf8"))?.[0] ?? "";
  }

  async stop(): Promise<void> {
    if (this.daemon?.exitCode === null && this.daemon.kill("SIGTERM")) await once(this.daemon, "exit");
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** Runs the command line as the admin, and returns what it printed. */
  async run(args: string[], input = ""): Promise<string> {
    const running = promisify(execFile)(binary, ["--config-file", this.adminFile, ...args]);
    running.child.stdin?.end(input);
    return (await running).stdout.trim();
  }

  /** Deploys an application with those services, and waits until it is healthy. */
  async apply(name: string, services: object[], flags = ["--wait"]): Promise<void> {
    const file = join(this.dir, "template.json");
    writeFileSync(file, JSON.stringify({ Name: name, Services: [{ Name: name, Services: services }] }));
    await this.run(["apply", file, "--deployment=prod", ...flags]);
  }

  /** Submits a job, or adds its schedule. */
  async submit(job: object): Promise<void> {
    const file = join(this.dir, "job.json");
    writeFileSync(file, JSON.stringify(job));
    await this.run(["job", "run", file]);
  }

  async serviceID(path: string): Promise<string> {
    return (JSON.parse(await this.run(["service", "list", path, "--json"])) as { ID: string }).ID;
  }

  async signInLink(): Promise<string> {
    return this.url + /\/sign-in#\S+/.exec(await this.run(["ui"]))?.[0];
  }
}
