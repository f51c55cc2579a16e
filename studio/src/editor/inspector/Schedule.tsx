import { useMutation } from "@tanstack/react-query";
import { api, http, messageOf, refresh } from "../../api/client";
import { dateTime, Notice, Switch, visible } from "../../ui";
import { saveNow } from "../saving";
import { isEditable, useEditor } from "../store";

const SCHEDULES = "/flows/{flow_id}/schedules";
const SCHEDULE = "/flows/{flow_id}/schedules/{node_id}";

/** Switches a schedule node on and off. That is the server's state, and no part of the flow. */
export function Schedule({ id }: { id: string }) {
  const flow_id = useEditor(({ stored }) => stored.flow_id);
  const canEdit = useEditor(isEditable);
  const schedules = api.useQuery("get", SCHEDULES, { params: { path: { flow_id } } });
  const schedule = schedules.data?.find(({ node }) => node === id);
  const switching = useMutation({
    mutationFn: async (isOn: boolean) => {
      const options = { params: { path: { flow_id, node_id: id } } };
      if (isOn) await saveNow();
      await (isOn ? http.PUT(SCHEDULE, options) : http.DELETE(SCHEDULE, options));
      await refresh(SCHEDULES);
    },
  });
  const error = switching.error ?? schedules.error;
  return (
    <div className="inspector-box stack">
      <Switch
        isSelected={switching.isPending ? switching.variables : !!schedule?.enabled}
        isDisabled={!canEdit || !schedules.data}
        isReadOnly={switching.isPending}
        onChange={(isOn) => switching.mutate(isOn)}
      >
        <span className="label">Run on this schedule</span>
      </Switch>
      <p className="muted small">
        {schedule?.next_run_date
          ? `It runs as ${visible(schedule.user ?? "")}, next at ${dateTime(schedule.next_run_date)}.`
          : "It is off. Once on, it runs as you, with your secrets."}{" "}
        An action that asks waits in Approvals, unless it has a standing grant.
      </p>
      {schedule?.error && <Notice tone="warning">Its last run could not start. {visible(schedule.error)}</Notice>}
      {error && <Notice tone="danger">{messageOf(error)}</Notice>}
    </div>
  );
}
