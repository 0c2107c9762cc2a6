import type { Overview } from "../../api/types";
import { plural } from "../../format";
import type { Tone } from "../../kit/Status";

/** The one line that says whether all is well. */
export function verdictOn(overview: Pick<Overview, "Problems" | "Instances">): [Tone, string] {
  const problems = overview.Problems ?? [];
  const errors = problems.filter((problem) => problem.Level === "error").length;
  const { Failing = 0, Waiting = 0, Changing = 0 } = overview.Instances;
  if (errors > 0) return ["bad", `${plural(errors, "problem needs", "problems need")} attention`];
  if (Failing > 0) return ["bad", `${plural(Failing, "instance is", "instances are")} failing`];
  if (Waiting > 0) return ["warn", `${plural(Waiting, "instance is", "instances are")} waiting`];
  if (problems.length > 0) return ["warn", `Running, with ${plural(problems.length, "warning")}`];
  if (Changing > 0) return ["busy", `Nothing is wrong, and ${plural(Changing, "instance is", "instances are")} changing`];
  return ["good", "All is well"];
}
