import { lazy, Suspense } from "react";
import { RouterProvider } from "react-aria-components";
import { Route, Router, Switch } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { Empty, Failure, LinkButton, Loading, Page, Toasts } from "../ui";
import { Boundary } from "./Boundary";
import { Frame } from "./Frame";
import { SignIn } from "./SignIn";
import { useSession } from "./session";

// The server's own routes have these paths, so the studio's are in the fragment.
const PAGES = Object.entries({
  "/": lazy(() => import("../home/HomePage")),
  "/flows/:flowId": lazy(() => import("../editor/EditorPage")),
  "/approvals/:requestId?": lazy(() => import("../approvals/ApprovalsPage")),
  "/runs": lazy(() => import("../runs/RunsPage")),
  "/runs/:threadId": lazy(() => import("../runs/ThreadPage")),
  "/memory/:tab?": lazy(() => import("../memory/MemoryPage")),
  "/usage": lazy(() => import("../usage/UsagePage")),
  "/audit": lazy(() => import("../audit/AuditPage")),
  "/settings/:tab?": lazy(() => import("../settings/SettingsPage")),
});

export function App() {
  const session = useSession();
  if (session.isPending) return <Loading what="the studio" />;
  if (session.data === undefined) return <Failure error={session.error} onRetry={session.refetch} />;
  if (session.data === null) return <SignIn />;
  return (
    <Router hook={useHashLocation}>
      <Pages />
      <Toasts />
    </Router>
  );
}

function Pages() {
  const [, navigate] = useHashLocation();
  return (
    <RouterProvider navigate={(to) => navigate(to)} useHref={(to) => (to.startsWith("/") ? `#${to}` : to)}>
      <Frame>
        <Boundary>
          <Suspense fallback={<Loading what="the page" />}>
            <Switch>
              {PAGES.map(([pattern, Screen]) => (
                <Route key={pattern} path={pattern}>
                  <Screen />
                </Route>
              ))}
              <Page title="Not found">
                <Empty title="There is no such page" action={<LinkButton href="/">Go to your flows</LinkButton>} />
              </Page>
            </Switch>
          </Suspense>
        </Boundary>
      </Frame>
    </RouterProvider>
  );
}
