import { keepPreviousData, useInfiniteQuery, useQueryClient } from "@tanstack/react-query";
import { Download, Pause, Play, SearchX } from "lucide-react";
import { useEffect, useState, type ReactNode } from "react";
import { useSearch } from "wouter/use-browser-location";
import { http, reply } from "../../api/client";
import { useMay } from "../../api/rights";
import type { HistoryRecord } from "../../api/types";
import { plural } from "../../format";
import { Button } from "../../kit/Button";
import { Card, Page } from "../../kit/Page";
import { Empty, Loaded, Outdated, Warnings } from "../../kit/States";
import { queryOf } from "./filter";
import { Filters } from "./Filters";
import { RecordRow } from "./RecordRow";
import { StoreStates, StoreTroubles } from "./StoreStates";
import "./history.css";

const pageSize = 100;
const liveMillis = 2000;

function download(records: HistoryRecord[]): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(
    new Blob(
      records.map((record) => `${JSON.stringify(record)}\n`),
      { type: "application/x-ndjson" },
    ),
  );
  link.download = "serviced-history.jsonl";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href));
}

export function HistoryPage(): ReactNode {
  const search = useSearch();
  const address = new URLSearchParams(search);
  const cache = useQueryClient();
  const mayAudit = useMay("operator");
  // New records would push away what is being read.
  const [isReading, setReading] = useState(false);
  useEffect(() => setReading(false), [search]);
  const read = useInfiniteQuery({
    queryKey: ["history", search],
    queryFn: ({ pageParam, signal }) =>
      reply(
        http.GET("/history", {
          params: { query: { ...queryOf(address, mayAudit, Date.now()), limit: pageSize, after: pageParam || undefined } },
          signal,
        }),
      ),
    initialPageParam: "",
    getNextPageParam: (page) => page.Next,
    placeholderData: keepPreviousData,
    gcTime: 0,
    meta: { once: true },
    refetchOnWindowFocus: false,
    refetchInterval: (query) => (isReading || (query.state.data?.pages.length ?? 0) > 1 ? false : liveMillis),
  });
  const records = read.data?.pages.flatMap((page) => page.Records ?? []) ?? [];
  const isLive = !isReading && (read.data?.pages.length ?? 0) <= 1;
  function resume(): void {
    setReading(false);
    void cache.resetQueries({ queryKey: ["history", search] });
  }
  const live = (
    <Button icon={isLive ? Pause : Play} onClick={isLive ? () => setReading(true) : resume}>
      {isLive ? "Pause" : "Resume"}
    </Button>
  );
  const save = records.length > 0 && (
    <Button icon={Download} onClick={() => download(records)}>
      Download {plural(records.length, "record")}
    </Button>
  );
  return (
    <Page
      title="History"
      about="What happened, who changed what, and what instances wrote."
      actions={
        <>
          {live}
          {save}
        </>
      }
    >
      <StoreTroubles />
      <Filters />
      <Outdated read={read} />
      <Warnings warnings={read.data?.pages[0]?.Warnings} />
      <Card flush>
        <Loaded read={read}>
          {() =>
            records.length === 0 ? (
              <Empty icon={SearchX} title="Nothing was found">
                Words must match whole, unless they end in *. Put a phrase in "quotes", and a minus before a word that must be
                absent.
              </Empty>
            ) : (
              <div
                className="records"
                role="list"
                aria-label="Records"
                onClick={() => setReading(true)}
                aria-busy={read.isPlaceholderData}
              >
                {records.map((record) => (
                  <RecordRow key={record.ID} record={record} searched={address.get("text") ?? ""} />
                ))}
                {read.hasNextPage && (
                  <div className="more">
                    <Button small busy={read.isFetchingNextPage} onClick={() => void read.fetchNextPage()}>
                      Show older
                    </Button>
                  </div>
                )}
              </div>
            )
          }
        </Loaded>
      </Card>
      <StoreStates />
    </Page>
  );
}
