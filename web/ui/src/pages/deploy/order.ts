import { http, reply } from "../../api/client";
import { toBase64 } from "../../api/documents";
import type { Outcome, Schemas } from "../../api/types";

/** What is to be deployed. */
export interface Chosen {
  name: string;
  from: { templateID: string } | { document: Schemas["Document"] };
  warnings: string[];
}

/** What is to be deployed, and where. */
export interface Order extends Chosen {
  pool: string;
  deployment: string;
  /** The deployment is there already, and keeps its pool. */
  exists: boolean;
}

async function applyBody({ name, from, pool, deployment, exists }: Order): Promise<Schemas["Apply"]> {
  const where = { DeploymentID: deployment, PoolID: exists ? undefined : pool };
  if ("document" in from) return { ...where, Template: from.document };
  const stored = await reply(http.GET("/templates/{id}", { params: { path: { id: from.templateID } } }));
  return { ...where, Template: { Name: name, Content: toBase64(JSON.stringify(stored)) } };
}

export async function preview(order: Order): Promise<Outcome> {
  return reply(http.POST("/apply", { body: { ...(await applyBody(order)), DryRun: true } }));
}

/** Carries out what was previewed, unless somebody has changed the application since. */
export async function deploy(order: Order, previewed: Outcome): Promise<Outcome> {
  const [app, ...others] = previewed.Apps ?? [];
  const IfRevision = app && !app.Created && others.length === 0 ? app.Revision - Number(app.Changed) : undefined;
  return reply(http.POST("/apply", { body: { ...(await applyBody(order)), IfRevision } }));
}
