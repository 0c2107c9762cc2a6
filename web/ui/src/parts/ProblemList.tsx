import { ChevronRight } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import type { Problem } from "../api/types";
import { capitalized } from "../format";
import { toneIcons } from "../kit/States";
import type { Tone } from "../kit/Status";
import { More } from "../kit/Table";
import { Prose } from "../kit/Text";
import { links } from "../links";
import "./parts.css";

export function toneOfProblems(problems: Problem[]): Tone {
  return problems.some((problem) => problem.Level === "error") ? "bad" : problems.length > 0 ? "warn" : "good";
}

function linkOf(problem: Problem): string | undefined {
  if (problem.ServiceID) return links.service(problem.ServiceID, undefined, problem.Index ?? undefined);
  if (problem.HostID) return links.host(problem.HostID);
  return problem.PoolID ? links.pool(problem.PoolID) : undefined;
}

/** What is unwell, each with its cause and a link to what it concerns. */
export function ProblemList({ problems }: { problems: Problem[] }): ReactNode {
  const [shown, setShown] = useState(6);
  return (
    <>
      <ul className="problems" aria-label="Problems">
        {problems.slice(0, shown).map((problem, i) => {
          const [tone, href] = [toneOfProblems([problem]), linkOf(problem)];
          const Icon = toneIcons[tone];
          const body = (
            <>
              <Icon className="toned" aria-label={problem.Level} />
              <span>
                <strong className="wrap">{problem.Subject}</strong> <Prose text={capitalized(problem.Message)} />
              </span>
            </>
          );
          return (
            <li key={i} data-tone={tone}>
              {href ? (
                <Link href={href}>
                  {body}
                  <ChevronRight className="muted" />
                </Link>
              ) : (
                <div>{body}</div>
              )}
            </li>
          );
        })}
      </ul>
      <More shown={shown} total={problems.length} onMore={() => setShown(shown * 6)} />
    </>
  );
}
