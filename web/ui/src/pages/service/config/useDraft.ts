import { useQueryClient } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import type { Schemas } from "../../../api/types";
import { draftOf, isChanged, type Draft } from "./draft";

/**
 * Until something is typed, the draft follows the service. After that it is kept with the signed-in user's reads,
 * so that it outlasts a visit to another page but is never written to the browser's storage.
 */
export function useDraft(service: Schemas["Service"]): [Draft, (draft: Draft | undefined) => void] {
  const cache = useQueryClient();
  const queryKey = ["draft", service.ID];
  const [kept, setKept] = useState(() => cache.getQueryData<Draft>(queryKey));
  const unsaved = kept !== undefined;
  useEffect(() => {
    if (!unsaved) return undefined;
    const ask = (event: Event): void => event.preventDefault();
    window.addEventListener("beforeunload", ask);
    return () => window.removeEventListener("beforeunload", ask);
  }, [unsaved]);

  function keep(draft: Draft | undefined): void {
    const changed = draft && isChanged(draft) ? draft : undefined;
    setKept(changed);
    cache.setQueryDefaults(["draft"], { gcTime: Infinity });
    if (changed) cache.setQueryData(queryKey, changed);
    else cache.removeQueries({ queryKey });
  }
  return [kept ?? draftOf(service), keep];
}
