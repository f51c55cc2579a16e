import { Square } from "lucide-react";
import { http, refresh } from "../api/client";
import { Confirm, Opens } from "../ui";

export function Stop({ id }: { id: string }) {
  const stop = async () => {
    await http.POST("/threads/{thread_id}/stop", { params: { path: { thread_id: id } } });
    await refresh("/threads/{thread_id}/steps", "/approvals", "/approvals/{request_id}");
  };
  return (
    <Opens icon={Square} label="Stop">
      {(close) => (
        <Confirm title="Stop this thread?" verb="Stop it" isDanger onConfirm={stop} onClose={close}>
          <p>Its runs are cancelled, and the approvals that it waits for are rejected. What it has done stays done.</p>
        </Confirm>
      )}
    </Opens>
  );
}
