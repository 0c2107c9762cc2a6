import { createContext, useContext } from "react";
import type { Caller, Role } from "./types";

export const roles: Role[] = ["viewer", "operator", "admin"];

export const CallerContext = createContext<Caller | null>(null);

export function useCaller(): Caller {
  const caller = useContext(CallerContext);
  if (caller === null) throw new Error("nobody is signed in");
  return caller;
}

/** Whether to offer what needs a role. The master has the last word. */
export function useMay(role: Role, where?: "cluster"): boolean {
  const caller = useCaller();
  return roles.indexOf(caller.Role) >= roles.indexOf(role) && !(where === "cluster" && caller.Pools?.length);
}
