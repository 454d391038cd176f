"""Finding everyone in a room: faces in every frame, and bodies where the picture calls for it."""
