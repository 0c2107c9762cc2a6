import { useMutation, useQueryClient, type UseMutationResult } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { messageOf } from "../api/client";
import { capitalized } from "../format";
import { useToast } from "./Toasts";

/** One call that changes the cluster, and what to say once it has. */
export interface Change {
  run: () => Promise<unknown>;
  done?: string;
}

function warningsOf(result: unknown): string[] {
  const answer = result as { data?: { Warnings?: string[] }; Warnings?: string[] } | undefined;
  return answer?.data?.Warnings ?? answer?.Warnings ?? [];
}

/** Makes changes and shows their warnings. A failure becomes a toast, unless the caller is still there to show `error` itself. */
export function useChange(failures: "toast" | "inline" = "toast"): UseMutationResult<unknown, Error, Change> {
  const toast = useToast();
  const cache = useQueryClient();
  const showsError = useRef(false);
  useEffect(() => {
    showsError.current = failures === "inline";
    return () => void (showsError.current = false);
  }, [failures]);
  return useMutation({
    mutationFn: (change: Change) => change.run(),
    onSuccess: (result, change) => {
      if (change.done) toast("good", change.done);
      warningsOf(result).forEach((warning) => toast("warn", warning));
      void cache.invalidateQueries({ predicate: (query) => !query.meta?.["once"] });
    },
    onError: (error) => !showsError.current && toast("bad", capitalized(messageOf(error))),
  });
}

/** Options for a read that is made afresh when its view opens, and then stays as it is: a draft, or a preview. */
export const once = {
  meta: { once: true },
  gcTime: 0,
  refetchInterval: false,
  refetchOnWindowFocus: false,
  refetchOnReconnect: false,
} as const;
