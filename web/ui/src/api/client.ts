import createFetchClient from "openapi-fetch";
import createQueryClient from "openapi-react-query";
import type { paths } from "./schema";
import { sessionKey, setSessionKey } from "./session";

export const apiRoot = "/api/v3";
const keyHeader = "Serviced-Session-Key";

/** A failure, worded for the operator. */
export class ApiError extends Error {
  constructor(
    readonly kind: string,
    message: string,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function unanswered(request: Request): ApiError {
  return request.method === "GET"
    ? new ApiError("unavailable", "the master does not answer")
    : new ApiError(
        "uncertain",
        "the master did not answer, so the change may or may not have been made; look before repeating it",
      );
}

/** What a load balancer says, on a page of its own, when it has lost the master. */
const gatewayStatuses = [502, 503, 504];

async function failureOf(request: Request, response: Response): Promise<ApiError> {
  const body = (await response.json().catch(() => ({}))) as { Kind?: string; Message?: string };
  if (body.Kind === undefined && gatewayStatuses.includes(response.status)) return unanswered(request);
  return new ApiError(body.Kind ?? "internal", body.Message ?? `the master answered with status ${response.status}`);
}

/** Sends a request with the session's key, and throws an ApiError unless it succeeds. */
export async function send(request: Request): Promise<Response> {
  const key = sessionKey();
  if (key !== null) request.headers.set(keyHeader, key);
  let response: Response;
  try {
    response = await fetch(request);
  } catch (error) {
    throw request.signal.aborted ? error : unanswered(request);
  }
  if (response.ok) return response;
  if (response.status === 401 && key !== null && key === sessionKey()) setSessionKey(null);
  throw await failureOf(request, response);
}

/** Opens a reply that does not end. */
export async function openStream(path: string, signal: AbortSignal): Promise<ReadableStream<string>> {
  const response = await send(new Request(apiRoot + path, { signal }));
  if (response.body === null) throw new ApiError("internal", "the master's answer has no body");
  return response.body.pipeThrough(new TextDecoderStream());
}

/** The API, typed by its OpenAPI description. A call that fails throws. */
export const http = createFetchClient<paths>({ baseUrl: apiRoot, fetch: send });

/** The body of a call's reply. */
export async function reply<T>(call: Promise<{ data?: T }>): Promise<T> {
  const { data } = await call;
  if (data === undefined) throw new ApiError("internal", "the master's answer is empty");
  return data;
}

/** Reads a route, and again whenever the cluster changes. */
export const { useQuery: useRead, useInfiniteQuery: usePagedRead } = createQueryClient(http);
