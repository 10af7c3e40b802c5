/* Tells the server of the kubelet's links, whose names are all that is read of Kubernetes. */
#pragma once

/* Starts a thread that lasts as long as the process. `folder` need not exist yet. */
int pod_links_follow(const char *folder, int socket);
