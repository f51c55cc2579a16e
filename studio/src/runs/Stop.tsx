import { Square } from "lucide-react";
import { useState } from "react";
import { http, refresh } from "../api/client";
import { Button, Confirm } from "../ui";

export function Stop({ id }: { id: string }) {
  const [isAsking, setAsking] = useState(false);
  const stop = async () => {
    await http.POST("/threads/{thread_id}/stop", { params: { path: { thread_id: id } } });
    await refresh("/threads/{thread_id}/steps", "/approvals", "/approvals/{request_id}");
  };
  return (
    <>
      <Button icon={Square} onPress={() => setAsking(true)}>
        Stop
      </Button>
      {isAsking && (
        <Confirm title="Stop this thread?" verb="Stop it" isDanger onConfirm={stop} onClose={() => setAsking(false)}>
          <p>Its runs are cancelled, and the approvals that it waits for are rejected. What it has done stays done.</p>
        </Confirm>
      )}
    </>
  );
}
