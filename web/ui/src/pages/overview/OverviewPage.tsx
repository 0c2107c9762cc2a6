import { Rocket } from "lucide-react";
import type { ReactNode } from "react";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { Overview } from "../../api/types";
import { LinkButton } from "../../kit/Button";
import { Card, Page } from "../../kit/Page";
import { Loaded, toneIcons } from "../../kit/States";
import { describeTally } from "../../kit/Status";
import { UsageCard, useRange } from "../../kit/UsageCard";
import { links } from "../../links";
import { ProblemList } from "../../parts/ProblemList";
import { RecentActivity } from "../../parts/RecordList";
import { AppsCard } from "./AppsCard";
import { Tiles } from "./Tiles";
import { verdictOn } from "./verdict";
import "./overview.css";

export function OverviewPage(): ReactNode {
  const usage = useRead("get", "/usage", { params: { query: { range: useRange() } } });
  const deploy = useMay("operator") && (
    <LinkButton kind="primary" icon={Rocket} href={links.deploy()}>
      Deploy
    </LinkButton>
  );
  return (
    <Page title="Overview" actions={deploy}>
      <Loaded read={useRead("get", "/overview")}>
        {(overview) => (
          <>
            <Verdict overview={overview} />
            <Tiles overview={overview} />
            <div className="columns">
              <div className="stack">
                <AppsCard />
                <UsageCard read={usage} />
              </div>
              <RecentActivity />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Verdict({ overview }: { overview: Overview }): ReactNode {
  const [tone, words] = verdictOn(overview);
  const Icon = toneIcons[tone];
  return (
    <Card flush>
      <div className="verdict" data-tone={tone} role="status" aria-label="Verdict">
        <Icon />
        <div>
          <h2>{words}</h2>
          <p>Instances: {describeTally(overview.Instances).replace("no instances", "none")}</p>
        </div>
      </div>
      <ProblemList problems={overview.Problems ?? []} />
    </Card>
  );
}
