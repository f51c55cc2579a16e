import type { ReactNode } from "react";
import { useHashLocation } from "wouter/use-hash-location";
import { Failure, Fallible } from "../ui";

const failed = (error: unknown) => <Failure error={error} onRetry={() => location.reload()} />;

/** Keeps the navigation working when one page fails, as after an upgrade that has removed its files. */
export function Boundary({ children }: { children: ReactNode }) {
  const [path] = useHashLocation();
  return (
    <Fallible subject={path} fallback={failed}>
      {children}
    </Fallible>
  );
}
