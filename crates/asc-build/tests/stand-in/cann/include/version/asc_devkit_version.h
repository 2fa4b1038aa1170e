// The release, which the stand-in compiler takes from the environment.
#pragma once

#define ASC_DEVKIT_VERSION_NUM STAND_IN_RELEASE
