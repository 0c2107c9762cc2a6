import type { Cluster } from "./cluster";

/** The address of each view, in a cluster that runs the service web of the application shop, and any jobs. */
export async function everyView(cluster: Cluster): Promise<string[]> {
  const [app, web] = [await cluster.serviceID("prod/shop"), await cluster.serviceID("web")];
  const hosts = JSON.parse(await cluster.run(["host", "list", "--json"])) as { ID: string }[];
  const jobs = JSON.parse(await cluster.run(["job", "list", "--json"])) as { ID: string }[];
  return [...viewsOf(app, web, hosts[0]?.ID ?? ""), ...jobs.flatMap(({ ID }) => [`/jobs/${ID}`, `/jobs/${ID}/output`])];
}

export function viewsOf(app: string, service: string, host: string): string[] {
  const tabs = ["", "/logs", "/charts", "/endpoints", "/configuration", "/revisions", "/placement", "/terminal"];
  return [
    ...[
      "/",
      "/apps",
      "/waiting",
      "/templates",
      "/deploy",
      "/map",
      "/hosts",
      `/hosts/${host}`,
      "/pools",
      "/pools/default",
      "/history",
    ],
    ...["", "/schedules", "/groups"].map((tab) => `/jobs${tab}`),
    ...["", "/backups", "/volumes", "/stores"].map((tab) => `/snapshots${tab}`),
    ...["", "/tokens", "/secrets"].map((tab) => `/access${tab}`),
    ...tabs.map((tab) => `/services/${service}${tab}`),
    `/services/${app}`,
    `/services/${app}/snapshots`,
  ];
}
