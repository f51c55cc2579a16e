import { Workflow } from "lucide-react";
import { api } from "../../api/client";
import { asText, visible } from "../../ui";
import { useEditor } from "../store";
import type { Control } from "./control";
import { Picker } from "./Picker";
import { SHARED } from "./sources";

/** Another flow of the project. Its id is stored, so that renaming it breaks nothing. */
export function FlowChoice(control: Control) {
  const project_id = useEditor(({ stored }) => stored.project_id);
  const self = useEditor(({ stored }) => stored.flow_id);
  const flows = api.useQuery("get", "/flows", { params: { query: { project_id, limit: 1000 } } }, SHARED);
  const named = asText(control.value);
  const chosen = flows.data?.find((flow) => [flow.flow_id, flow.endpoint_name, flow.name].includes(named));
  return (
    <Picker
      control={control}
      shown={visible(chosen?.name ?? named) || "Choose a flow…"}
      isEmpty={!named}
      source={flows}
      search="Find a flow of this project"
      options={(flows.data ?? [])
        .filter(({ flow_id }) => flow_id !== self)
        .map((flow) => ({
          label: visible(flow.name),
          note: flow.endpoint_name ?? undefined,
          icon: Workflow,
          isChosen: flow === chosen,
          onAction: () => control.onChange(flow.flow_id),
        }))}
    />
  );
}
