#pragma once

#define VITRINE_VERSION "0.1.0"
