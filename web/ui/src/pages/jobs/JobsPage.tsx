import { Play } from "lucide-react";
import type { ReactNode } from "react";
import { useMay } from "../../api/rights";
import { Button } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { Page, Tabs } from "../../kit/Page";
import { links } from "../../links";
import { Groups } from "./Groups";
import { RunDialog } from "./JobDialogs";
import { JobList } from "./JobList";
import { Schedules } from "./Schedules";
import "./jobs.css";

export function JobsPage({ tab }: { tab?: string }): ReactNode {
  const open = useDialog();
  const run = useMay("operator") && (
    <Button kind="primary" icon={Play} onClick={() => open(<RunDialog />)}>
      Run a job
    </Button>
  );
  return (
    <Page title="Jobs" about="Work that ends: run once, on a schedule, or by a group of workers." actions={run}>
      <Tabs
        tabs={[
          ["Jobs", links.jobs()],
          ["Schedules", links.schedules],
          ["Worker groups", links.groups],
        ]}
      />
      {tab === "schedules" ? <Schedules /> : tab === "groups" ? <Groups /> : <JobList />}
    </Page>
  );
}
