// The start page: a tab that lists the lessons with the learner's progress. It exists only when
// the server runs cltutor.cli.lab_server, which serves its data.

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function renderProgress(exercises) {
  if (exercises.length === 0) return [];
  const passedCount = exercises.filter((exercise) => exercise.passed).length;
  const segments = exercises.map(({ name, passed }) =>
    createElement("span", {
      className: passed ? "ct-passed" : "",
      title: `${name}: ${passed ? "passed" : "not yet passed"}`,
    }),
  );
  return [
    createElement("span", { className: "ct-segments" }, ...segments),
    createElement("span", { className: "ct-count" }, `${passedCount} of ${exercises.length}`),
  ];
}

function renderPage(lessons, openLesson) {
  const createButton = (lesson, className, ...children) =>
    createElement("button", { className, onclick: () => openLesson(lesson.path) }, ...children);
  const renderRow = (lesson) => {
    const title = createElement("span", {}, lesson.title);
    const className = lesson.is_current ? "ct-lesson ct-current" : "ct-lesson";
    return createButton(lesson, className, title, ...renderProgress(lesson.exercises));
  };
  const renderPart = (title) => {
    const rows = lessons.filter((lesson) => lesson.part === title).map(renderRow);
    return createElement("section", {}, createElement("h2", {}, title), ...rows);
  };
  const partTitles = [...new Set(lessons.map((lesson) => lesson.part))];
  const exercises = lessons.flatMap((lesson) => lesson.exercises);
  const passedCount = exercises.filter((exercise) => exercise.passed).length;
  const current = lessons.find((lesson) => lesson.is_current);
  const header = createElement(
    "header",
    {},
    createElement("h1", {}, "cltutor"),
    createElement("p", {}, `Passed ${passedCount} of ${exercises.length} exercises.`),
    createButton(current, "ct-continue", `Continue with ${current.title}`),
  );
  const parts = createElement("div", { className: "ct-parts" }, ...partTitles.map(renderPart));
  return createElement("main", {}, header, parts);
}

export async function createPlugin(importSharedPackage) {
  const [{ PageConfig }, { ServerConnection }, { Widget }] = await Promise.all(
    ["@jupyterlab/coreutils", "@jupyterlab/services", "@lumino/widgets"].map(importSharedPackage),
  );

  async function fetchLessons(endpoint, settings) {
    const response = await ServerConnection.makeRequest(settings.baseUrl + endpoint, {}, settings);
    if (!response.ok) throw await ServerConnection.ResponseError.create(response);
    return response.json();
  }

  function addStartPage(app, endpoint) {
    const page = Object.assign(new Widget(), { id: "cltutor-start-page" });
    const openLesson = (path) => app.commands.execute("docmanager:open", { path });
    page.node.tabIndex = -1;
    page.title.label = "All lessons";
    page.onActivateRequest = () => page.node.focus();
    page.onAfterShow = async () => {
      try {
        const lessons = await fetchLessons(endpoint, app.serviceManager.serverSettings);
        page.node.replaceChildren(renderPage(lessons, openLesson));
      } catch (error) {
        const message = `The lessons could not be listed: ${error.message}`;
        page.node.replaceChildren(createElement("main", {}, message));
      }
    };
    const [firstTab] = app.shell.widgets("main");
    app.shell.add(page, "main", { activate: false, mode: "tab-before", ref: firstTab?.id });
    if (page.isVisible) page.onAfterShow();
  }

  return {
    id: "cltutor:start-page",
    activate(app) {
      const endpoint = PageConfig.getOption("cltutorEndpoint");
      if (!endpoint || app.name !== "JupyterLab") return; // Notebook 7 has no tabs
      const href = new URL("start_page.css", import.meta.url);
      document.head.append(createElement("link", { rel: "stylesheet", href }));
      app.restored.then(() => addStartPage(app, endpoint));
    },
  };
}
