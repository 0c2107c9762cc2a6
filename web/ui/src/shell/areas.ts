import {
  Boxes,
  Camera,
  FileCode,
  Gauge,
  History,
  Hourglass,
  KeyRound,
  Layers,
  LayoutGrid,
  ListChecks,
  Server,
  type LucideIcon,
} from "lucide-react";
import { links } from "../links";

export interface Area {
  name: string;
  href: string;
  icon: LucideIcon;
  /** The key that, after g, goes there. */
  key: string;
  /** The start of other addresses that belong to it. */
  also?: string;
  /** Starts a group in the navigation. */
  heading?: string;
}

export const areas: Area[] = [
  { name: "Overview", href: links.overview, icon: Gauge, key: "o" },
  { name: "Applications", href: links.apps, icon: Boxes, key: "a", also: "/services", heading: "Run" },
  { name: "Jobs", href: links.jobs(), icon: ListChecks, key: "j" },
  { name: "Waiting", href: links.waiting, icon: Hourglass, key: "w" },
  { name: "Templates", href: links.templates, icon: FileCode, key: "t", also: links.deploy() },
  { name: "Snapshots", href: links.snapshots, icon: Camera, key: "s" },
  { name: "Map", href: links.map(), icon: LayoutGrid, key: "m", heading: "Cluster" },
  { name: "Hosts", href: links.hosts(), icon: Server, key: "h" },
  { name: "Pools", href: links.pools, icon: Layers, key: "p" },
  { name: "History", href: links.history(), icon: History, key: "y", heading: "Manage" },
  { name: "Access", href: links.access, icon: KeyRound, key: "u" },
];

export function holds(area: Area, path: string): boolean {
  return [area.href, area.also].some((start) => start !== undefined && (path === start || path.startsWith(`${start}/`)));
}
