import { FolderOpen, Plus, Search } from "lucide-react";
import { useState } from "react";
import { ToggleButton } from "react-aria-components";
import { useMe } from "../shell/session";
import { Button, Empty, Opens, TextField } from "../ui";
import { FlowList } from "./FlowList";
import { ProjectActions } from "./ProjectActions";
import { NameProject } from "./projectDialogs";
import { type Shelf, useShelfId } from "./shelves";

const choose = (id: string) => useShelfId.setState(id);

/** The projects, and beside them the flows of the chosen `shelf`. */
export function FlowBrowser({ shelves, shelf }: { shelves: Shelf[]; shelf: Shelf }) {
  const [search, setSearch] = useState("");
  const words = search.toLowerCase().split(/\s+/);
  const found = shelf.flows.filter(({ name, description, endpoint_name }) =>
    words.every((word) => [name, description, endpoint_name].join(" ").toLowerCase().includes(word)),
  );
  const projects = shelves.flatMap(({ project }) => project ?? []);
  return (
    <div className="home-library">
      <Shelves shelves={shelves} shelf={shelf} />
      <section className="stack" aria-label={shelf.name}>
        <div className="home-shelf-head row wrap">
          <div className="row grow">
            <h2 className="clip">{shelf.name}</h2>
            {shelf.project && <ProjectActions project={shelf.project} flows={shelf.flows.length} />}
          </div>
          <TextField
            label="Search flows"
            hideLabel
            type="search"
            placeholder="Search flows"
            value={search}
            onChange={setSearch}
          />
        </div>
        {found.length ? (
          <FlowList flows={found} projects={shelf.project || projects.length < 2 ? [] : projects} />
        ) : shelf.flows.length ? (
          <Empty
            title="No flow matches"
            icon={Search}
            action={<Button onPress={() => setSearch("")}>Clear the search</Button>}
          />
        ) : (
          <Empty title="No flows here yet" icon={FolderOpen}>
            Start from a template or a blank flow, drop a file on this page, or move a flow here.
          </Empty>
        )}
      </section>
    </div>
  );
}

function Shelves({ shelves, shelf }: { shelves: Shelf[]; shelf: Shelf }) {
  return (
    <nav className="home-shelves" aria-label="Projects">
      {shelves.map(({ id, name, icon: Icon, flows }) => (
        <ToggleButton key={id} className="button quiet" isSelected={id === shelf.id} onChange={() => choose(id)}>
          <Icon aria-hidden size={16} />
          <span className="clip grow">{name}</span>
          <span className="small">{flows.length}</span>
        </ToggleButton>
      ))}
      {useMe().can("edit") && (
        <Opens variant="quiet" icon={Plus} label="New project">
          {(close) => <NameProject onNamed={choose} onClose={close} />}
        </Opens>
      )}
    </nav>
  );
}
