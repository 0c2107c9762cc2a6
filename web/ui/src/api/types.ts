// Short names for the shapes that many views use. The rest are Schemas["Name"].
import type { components } from "./schema";

export type Schemas = components["schemas"];

export type Caller = Schemas["Caller"];
export type Changes = Schemas["Changes"];
export type Condition = Schemas["Condition"];
export type Difference = Schemas["Difference"];
export type Host = Schemas["Host"];
export type HostState = Schemas["HostState"];
export type Instance = Schemas["Instance"];
export type Job = Schemas["Job"];
export type JobDetail = Schemas["JobDetail"];
export type Outcome = Schemas["Outcome"];
export type Overview = Schemas["Overview"];
export type Placements = Schemas["Placements"];
export type PlacedHost = Schemas["PlacedHost"];
export type Pool = Schemas["Pool"];
export type Problem = Schemas["Problem"];
export type Resources = Schemas["Resources"];
export type Role = Schemas["Role"];
export type Series = Schemas["Series"];
export type ServiceSummary = Schemas["ServiceSummary"];
export type Step = Schemas["Step"];
export type Tally = Schemas["Tally"];
export type Topic = Schemas["Topic"];
export type HistoryRecord = Schemas["Record"];
