import { QueryClientProvider } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { useLocation } from "wouter";
import { useRead } from "./api/client";
import { newCache } from "./api/live";
import { CallerContext } from "./api/rights";
import { useSessionKey } from "./api/session";
import { Dialogs } from "./kit/Dialog";
import { Loaded } from "./kit/States";
import { Toasts } from "./kit/Toasts";
import { links } from "./links";
import { Routes } from "./Routes";
import { Shell } from "./shell/Shell";
import { SignIn } from "./shell/SignIn";

export function App(): ReactNode {
  const key = useSessionKey();
  const [path] = useLocation();
  return key === null || path === links.signIn ? <SignIn /> : <Session key={key} />;
}

/** Has a cache of its own, so that nothing which one user read is shown to the next. */
function Session(): ReactNode {
  const [cache] = useState(newCache);
  return (
    <QueryClientProvider client={cache}>
      <SignedIn />
    </QueryClientProvider>
  );
}

function SignedIn(): ReactNode {
  return (
    <Loaded read={useRead("get", "/me")}>
      {(caller) => (
        <CallerContext value={caller}>
          <Toasts>
            <Dialogs>
              <Shell>
                <Routes />
              </Shell>
            </Dialogs>
          </Toasts>
        </CallerContext>
      )}
    </Loaded>
  );
}
