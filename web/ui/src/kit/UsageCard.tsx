import type { ReactNode } from "react";
import type { Series } from "../api/types";
import { Segments } from "./Button";
import { Chart, type Mark } from "./Chart";
import { Card } from "./Page";
import { Loaded } from "./States";
import { useChoice } from "./useParam";

type Range = "1h" | "24h";

/** The range that a UsageCard on this page shows, for the read that feeds it. */
export function useRange(): Range {
  return useChoice<Range>("range", ["1h", "24h"])[0];
}

export function UsageCard({ read, mark }: { read: { data: Series | undefined; error: unknown }; mark?: Mark }): ReactNode {
  const [range, setRange] = useChoice<Range>("range", ["1h", "24h"]);
  const ranges = (
    <Segments
      label="Range"
      value={range}
      onChange={setRange}
      choices={[
        ["1h", "Hour"],
        ["24h", "Day"],
      ]}
    />
  );
  return (
    <Card title="Measured use" actions={ranges}>
      <Loaded read={read}>
        {(series) => (
          <div className="charts">
            <Chart series={series} resource="Millicores" mark={mark} />
            <Chart series={series} resource="Memory" mark={mark} />
          </div>
        )}
      </Loaded>
    </Card>
  );
}
