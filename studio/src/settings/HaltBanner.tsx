import { OctagonX } from "lucide-react";
import { http, refresh } from "../api/client";
import { useMe } from "../shell/session";
import { Confirm, Opens, visible, When } from "../ui";
import { useHalt } from "./halt";
import "./halt.css";

async function resume(): Promise<void> {
  await http.DELETE("/halt");
  await refresh("/halt");
}

/** Tells everyone, on every page, that nothing can run. */
export function HaltBanner() {
  const halt = useHalt();
  const isAdmin = useMe().can("admin");
  if (!halt?.is_halted) return null;
  return (
    <section className="halt-banner row" aria-label="Everything is stopped">
      <OctagonX aria-hidden size={20} />
      <p className="halt-text grow" role="status">
        <strong>Everything is stopped</strong>, by {visible(halt.by ?? "")}, {halt.since && <When time={halt.since} />}.
        Nothing runs until {isAdmin ? "you resume" : "an admin resumes"}.
        {halt.reason && ` Reason: ${visible(halt.reason)}`}
      </p>
      {isAdmin && <Resume />}
    </section>
  );
}

function Resume() {
  return (
    <Opens small label="Resume">
      {(close) => (
        <Confirm title="Let runs start again?" verb="Resume" onConfirm={resume} onClose={close}>
          <p>Runs and schedules can start, and requests can be answered. The runs that were cancelled stay so.</p>
        </Confirm>
      )}
    </Opens>
  );
}
