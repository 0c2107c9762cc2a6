import { expect, test } from "vitest";
import { ApiError } from "./client";
import { isOutdated, newCache } from "./live";

test("a forbidden read is made again only when rights change", async () => {
  const cache = newCache();
  for (const kind of ["forbidden", "not_found"])
    await cache.prefetchQuery({ queryKey: ["get", "/services", kind], queryFn: () => Promise.reject(new ApiError(kind, "no")) });
  const queries = cache.getQueryCache().getAll();
  expect(queries.map((query) => isOutdated(query, ["apps"]))).toEqual([false, true]);
  expect(queries.map((query) => isOutdated(query, ["access"]))).toEqual([true, true]);
});
