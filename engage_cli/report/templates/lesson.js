for (const section of document.querySelectorAll("section[data-seconds]")) {
  const player = section.querySelector(".player");
  const video = player.querySelector("video");
  const message = player.querySelector(".message");
  const seconds = Number(section.dataset.seconds);
  let wanted = 0;
  // Some containers do not begin at zero.
  const origin = () => (video.seekable.length ? video.seekable.start(0) : 0);
  const seek = () => {
    video.currentTime = origin() + wanted;
    video.play().catch(() => {});
  };
  const play = (time) => {
    wanted = Math.min(Math.max(time, 0), seconds);
    for (const other of document.querySelectorAll(".player")) {
      other.hidden = other !== player;
      if (other.hidden) other.querySelector("video").pause();
    }
    if (video.readyState) seek();
    else if (!video.src && section.dataset.video) video.src = section.dataset.video;
  };
  video.addEventListener("loadedmetadata", () => {
    video.hidden = false;
    message.textContent = "";
    if (video.videoWidth) seek();
    else video.dispatchEvent(new Event("error"));
  });
  video.addEventListener("error", () => {
    video.hidden = true;
    message.textContent =
      "The recording is not there, or this browser cannot play it. Choose it here, " +
      "or its copy from `engage normalize`.";
  });
  video.addEventListener("timeupdate", () => {
    for (const cursor of section.querySelectorAll(".cursor")) {
      const across = cursor.parentNode.querySelector(".hit").width.baseVal.value;
      const x = (across * (video.currentTime - origin())) / seconds;
      cursor.setAttribute("transform", `translate(${x})`);
      cursor.style.display = "inline";
    }
  });
  player.querySelector("input").addEventListener("change", (event) => {
    if (event.target.files.length) video.src = URL.createObjectURL(event.target.files[0]);
  });
  player.querySelector("button").addEventListener("click", () => {
    video.pause();
    player.hidden = true;
  });
  for (const area of section.querySelectorAll(".hit")) {
    area.addEventListener("click", (event) => {
      const box = area.getBoundingClientRect();
      play((seconds * (event.clientX - box.left)) / box.width);
    });
  }
  for (const button of section.querySelectorAll("[data-start]")) {
    button.addEventListener("click", () => play(Number(button.dataset.start)));
  }
}
