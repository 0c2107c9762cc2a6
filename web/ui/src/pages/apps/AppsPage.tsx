import { Boxes, CircleCheck, Plus, SearchX } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { ServiceSummary } from "../../api/types";
import { count, matches, plural } from "../../format";
import { LinkButton, Segments } from "../../kit/Button";
import { SearchBox } from "../../kit/Field";
import { Card, Page } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { addTallies, describeTally } from "../../kit/Status";
import { Command } from "../../kit/Text";
import { useChoice, useParam } from "../../kit/useParam";
import { links } from "../../links";
import { ServiceTree } from "./ServiceTree";
import { isUnwell } from "./standing";
import { growTrees, type Branch } from "./tree";

export function AppsPage(): ReactNode {
  const read = useRead("get", "/services");
  const trees = useMemo(() => growTrees(read.data ?? []), [read.data]);
  const deploy = useMay("operator") && (
    <LinkButton kind="primary" icon={Plus} href={links.deploy()}>
      Deploy
    </LinkButton>
  );
  const tally = trees.map((tree) => tree.tally).reduce(addTallies, {});
  const about =
    trees.length > 0 &&
    `${plural(trees.length, "application")}. Instances: ${describeTally(tally).replace("no instances", "none")}.`;
  return (
    <Page title="Applications" about={about} actions={trees.length > 0 && deploy}>
      <Loaded read={read}>
        {(services) =>
          trees.length > 0 ? (
            <FilteredTree trees={trees} unwell={services.filter(isUnwell).length} />
          ) : (
            <Card>
              <Empty
                icon={Boxes}
                title="Nothing is deployed yet"
                next={
                  deploy && (
                    <>
                      {deploy}
                      <Command text="serviced apply compose.yaml" />
                    </>
                  )
                }
              >
                An application is a tree of services, made from a template or a Compose file.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

function FilteredTree({ trees, unwell }: { trees: Branch[]; unwell: number }): ReactNode {
  const [text, setText] = useParam("q");
  const [show, setShow] = useChoice("show", ["all", "unwell"]);
  const filter = (service: ServiceSummary): boolean =>
    (show === "all" || isUnwell(service)) && matches(text, service.Path, service.PoolID, service.ImageID);
  const empty = text ? (
    <Empty icon={SearchX} title="No service matches">
      The filter looks at paths, pools and images.
    </Empty>
  ) : (
    <Empty icon={CircleCheck} title="No service is unwell">
      One appears here when an instance fails or waits for a host.
    </Empty>
  );
  return (
    <>
      <div className="row">
        <SearchBox label="Filter services" value={text} onChange={setText} />
        <Segments
          label="Show"
          value={show}
          onChange={setShow}
          choices={[
            ["all", "All"],
            ["unwell", unwell > 0 ? `Unwell (${count(unwell)})` : "Unwell"],
          ]}
        />
      </div>
      <Card flush>
        <ServiceTree trees={trees} filter={text || show === "unwell" ? filter : undefined} empty={empty} />
      </Card>
    </>
  );
}
