import { FileUp, LayoutTemplate, Plus, Workflow } from "lucide-react";
import { FileTrigger } from "react-aria-components";
import { useMe } from "../shell/session";
import { attempt, Button, Dialog, Empty, Loaded, Opens, Page } from "../ui";
import { DropArea } from "./DropArea";
import { FlowBrowser } from "./FlowBrowser";
import { Guide, ModelReminder } from "./Guide";
import { ImportDialog, importFile } from "./importing";
import { createFlow, mayEdit, useFlows, useProjects } from "./library";
import { shelvesOf, useShelfId } from "./shelves";
import { Templates } from "./Templates";
import "./home.css";

export default function HomePage() {
  const canEdit = useMe().can("edit");
  const [flows, projects, shelfId] = [useFlows(), useProjects(), useShelfId()];
  const shelves = shelvesOf(flows.data ?? [], projects.data ?? []);
  const shelf = shelves.find(({ id }) => id === shelfId) ?? shelves[0];
  const project = shelf.project && mayEdit(shelf.project) ? shelf.id : undefined;
  const isBare = flows.data?.length === 0 && projects.data?.length === 0;
  const isFirst = isBare && canEdit;
  return (
    <Page
      title={isFirst ? "Welcome to Lockgate" : "Flows"}
      about={isFirst && "Two steps to your first answer. Coming from Langflow? Drop an export on this page."}
      actions={canEdit && <Starts project={project} offersTemplates={!isFirst} />}
    >
      {canEdit && !!flows.data?.length && <ModelReminder />}
      {isFirst ? (
        <Guide />
      ) : isBare ? (
        <Empty title="Nothing is shared with you yet" icon={Workflow}>
          Ask a flow's owner to share it with you, or an admin for the role editor to build your own.
        </Empty>
      ) : (
        <Loaded query={projects} what="your flows">
          {() => (
            <Loaded query={flows} what="your flows">
              {() => <FlowBrowser shelves={shelves} shelf={shelf} />}
            </Loaded>
          )}
        </Loaded>
      )}
      {canEdit && <DropArea onFile={(file) => importFile(file, project)} />}
      <ImportDialog />
    </Page>
  );
}

/** The ways to get a new flow, which goes into `project`. */
function Starts({ project, offersTemplates }: { project?: string; offersTemplates: boolean }) {
  return (
    <div className="home-starts row wrap">
      <FileTrigger onSelect={(files) => files?.[0] && importFile(files[0], project)}>
        <Button icon={FileUp}>Import</Button>
      </FileTrigger>
      <Button icon={Plus} onPress={() => attempt(() => createFlow({ name: "Untitled flow" }, { project }))}>
        Blank flow
      </Button>
      {offersTemplates && (
        <Opens variant="primary" icon={LayoutTemplate} label="Templates">
          {(close) => (
            <Dialog title="Start from a template" wide onClose={close}>
              <Templates project={project} />
            </Dialog>
          )}
        </Opens>
      )}
    </div>
  );
}
